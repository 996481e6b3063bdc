//! What each opcode becomes. A form that is one of ours is added exactly as it is written.

use super::attributes::{Attributes, one_of};
use super::names::{GATHER, IndexingNames, SCATTER};
use super::scope::{Computations, Named};
use super::tree::{Declared, Tree};
use super::window;
use crate::expand::{self, FftKind, RngAlgorithm, TriangularSolve};
use crate::{
    DotDims, GeneralIndexing, IndexingDims, Op, PadDim, Region, Tensor, Tracer, WindowDim,
};
use firnc_base::{BinaryOp, Comparison, Error, Result, Shape, UnaryOp, bail, ensure, error};

/// An instruction that has been read, but for the values of its attributes.
pub(super) struct Line<'a, 't> {
    pub(super) tracer: &'t Tracer,
    pub(super) computations: &'a Computations<'a>,
    pub(super) opcode: &'a str,
    pub(super) declared: &'a Tree<Declared>,
    pub(super) operands: Vec<Named<'t>>,
    pub(super) attributes: &'a Attributes<'a>,
}

type Function = for<'t> fn(Tensor<'t>) -> Tensor<'t>;

const FUNCTIONS: [(&str, Function); 11] = [
    ("acos", expand::acos),
    ("acosh", expand::acosh),
    ("asin", expand::asin),
    ("asinh", expand::asinh),
    ("atan", expand::atan),
    ("atanh", expand::atanh),
    ("cbrt", expand::cbrt),
    ("cosh", expand::cosh),
    ("is-finite", |x| x.is_finite()),
    ("round-nearest-afz", expand::round_half_away),
    ("sinh", expand::sinh),
];

impl<'t> Line<'_, 't> {
    /// The arrays of all operands.
    pub(super) fn flat(&self) -> Vec<Tensor<'t>> {
        self.operands.iter().flat_map(Named::flat).collect()
    }

    pub(super) fn arrays<const N: usize>(&self) -> Result<[Tensor<'t>; N]> {
        let refuse = |all: Vec<_>| error!("`{}` takes {N} arrays, not {}", self.opcode, all.len());
        self.flat().try_into().map_err(refuse)
    }

    /// The declared shape of result `index`.
    pub(super) fn result(&self, index: usize) -> Result<&Shape> {
        let leaf = self.declared.leaves().get(index).map(|leaf| &leaf.shape);
        leaf.ok_or_else(|| error!("`{}` gives more arrays than this", self.opcode))
    }

    fn region(&self, name: &str) -> Result<Region> {
        self.attributes.required(name, |lexer| self.computations.reference(lexer))
    }

    fn dim(&self) -> Result<usize> {
        match self.attributes.dims("dimensions")?[..] {
            [dim] => Ok(dim),
            _ => bail!("`dimensions` must name one dimension"),
        }
    }

    fn window(&self) -> Result<Vec<WindowDim>> {
        Ok(window::window(self.attributes)?.0)
    }

    pub(super) fn build(&self) -> Result<Vec<Tensor<'t>>> {
        let (tracer, attributes) = (self.tracer, self.attributes);
        let op = match self.opcode {
            "tuple" | "copy" | "opt-barrier" | "after-all" | "add-dependency" => {
                return Ok(self.flat());
            }
            "get-tuple-element" => return self.tuple_element(),
            "call" => return Ok(tracer.call(&*self.region("to_apply")?, &self.flat())),
            "map" => {
                attributes.dims("dimensions")?;
                return Ok(expand::map(tracer, &*self.region("to_apply")?, &self.flat()));
            }
            "batch-norm-grad" => return self.batch_norm_grad(),
            "batch-norm-inference" => return self.batch_norm_inference(),
            "batch-norm-training" => return self.batch_norm_training(),
            "conditional" => return self.conditional(),
            "scatter" => return self.scatter(),
            "custom-call" => return self.custom_call(),
            "rng-bit-generator" => return self.random_bits(),

            "convert" => Op::Convert(self.result(0)?.element),
            "reshape" => Op::Reshape { dims: self.result(0)?.dims.clone() },
            "transpose" => Op::Transpose { permutation: attributes.dims("dimensions")? },
            "slice" => Op::Slice(attributes.required("slice", window::slice)?),
            "reverse" => Op::Reverse { dims: attributes.dims("dimensions")? },
            "concatenate" => Op::Concatenate { dim: self.dim()? },
            "dynamic-slice" => Op::DynamicSlice { sizes: attributes.dims("dynamic_slice_sizes")? },
            "dynamic-update-slice" => Op::DynamicUpdateSlice,
            "reduce" => Op::Reduce {
                dims: attributes.dims("dimensions")?,
                reducer: self.region("to_apply")?,
            },
            "reduce-window" => {
                Op::ReduceWindow { window: self.window()?, reducer: self.region("to_apply")? }
            }
            "sort" => Op::Sort { dim: self.dim()?, comparator: self.region("to_apply")? },
            "topk" => {
                Op::TopK { k: attributes.integer("k")?, largest: attributes.flag("largest", true)? }
            }
            "while" => {
                Op::While { condition: self.region("condition")?, body: self.region("body")? }
            }
            "fusion" => Op::Fusion(self.region("calls")?),
            _ => return Ok(vec![self.general()?]),
        };
        tracer.push(op, &self.flat())
    }

    /// `op` if it takes these operands, and else what the tracer makes of XLA's wider form.
    fn exact_or(&self, op: Op, general: impl FnOnce() -> Tensor<'t>) -> Tensor<'t> {
        self.tracer.push(op, &self.flat()).map_or_else(|_| general(), |results| results[0])
    }

    /// Two operands of one shape. The tracer would broadcast others, but XLA does not.
    fn pair(&self) -> Result<[Tensor<'t>; 2]> {
        let [x, y] = self.arrays()?;
        ensure!(x.shape() == y.shape(), "the operands {} and {} differ", x.shape(), y.shape());
        Ok([x, y])
    }

    /// The operations with one result that XLA has in a wider form than ours.
    fn general(&self) -> Result<Tensor<'t>> {
        let (tracer, attributes) = (self.tracer, self.attributes);
        if let Some(op) = UnaryOp::from_name(self.opcode) {
            return self.arrays().map(|[x]| self.exact_or(Op::Unary(op), || x.unary(op)));
        } else if let Some(op) = BinaryOp::from_name(self.opcode) {
            return self.pair().map(|[x, y]| x.binary(op, y));
        }
        Ok(match self.opcode {
            "iota" => tracer.iota(self.result(0)?, attributes.integer("iota_dimension")?),
            "compare" => self.compare()?,
            "select" => self.arrays().map(|[condition, x, y]| condition.select(x, y))?,
            "bitcast-convert" => {
                let ([x], element) = (self.arrays()?, self.result(0)?.element);
                self.exact_or(Op::BitcastConvert(element), || x.bitcast(element))
            }
            "broadcast" => {
                let ([x], dims) = (self.arrays()?, &self.result(0)?.dims);
                let mapping = attributes.dims("dimensions")?;
                let op = Op::Broadcast { dims: dims.clone(), mapping: mapping.clone() };
                self.exact_or(op, || x.broadcast_in_dim(dims, &mapping))
            }
            "pad" => self.pad()?,
            "gather" => {
                let ([x, indices], sizes) = (self.arrays()?, attributes.dims("slice_sizes")?);
                x.gather_general(indices, &self.indexing(&GATHER)?, &sizes)
            }
            "dot" => {
                let dims = DotDims {
                    lhs_batch: attributes.dims("lhs_batch_dims")?,
                    rhs_batch: attributes.dims("rhs_batch_dims")?,
                    lhs_contracting: attributes.dims("lhs_contracting_dims")?,
                    rhs_contracting: attributes.dims("rhs_contracting_dims")?,
                };
                let [x, y] = self.arrays()?;
                x.contract_as(y, self.result(0)?.element, |x, y| x.dot(y, &dims))
            }
            "convolution" => {
                let ([x, kernel], form) = (self.arrays()?, window::convolution(attributes)?);
                x.contract_as(kernel, self.result(0)?.element, |x, k| x.convolve_general(k, &form))
            }
            _ => self.expansion()?,
        })
    }

    /// The operations with one result that we do not have at all.
    fn expansion(&self) -> Result<Tensor<'t>> {
        let (tracer, attributes) = (self.tracer, self.attributes);
        if let Some((_, function)) = FUNCTIONS.iter().find(|(name, _)| *name == self.opcode) {
            return self.arrays().map(|[x]| function(x));
        }
        Ok(match self.opcode {
            "clamp" => self.arrays().map(|[low, x, high]| x.clamp(low, high))?,
            "bitcast" => self.bitcast()?,
            "partition-id" | "replica-id" => tracer.zeros(self.result(0)?),
            // No shape here is dynamic, so the size is the one that the dimension has.
            "set-dimension-size" => self.dim().and(self.arrays()).map(|[x, _]| x)?,
            "get-dimension-size" => {
                let [x] = self.arrays()?;
                tracer.full(self.result(0)?, x.dim(self.dim()?))
            }
            "reduce-precision" => {
                let [exponent, mantissa] = ["exponent_bits", "mantissa_bits"]
                    .map(|name| attributes.required(name, |l| l.integer()));
                expand::reduce_precision(self.arrays::<1>()?[0], exponent?, mantissa?)
            }
            "select-and-scatter" => {
                let [x, source, initial] = self.arrays()?;
                let (select, scatter) = (self.region("select")?, self.region("scatter")?);
                let apply = |region: Region| move |a, b| tracer.call_one(&region, &[a, b]);
                expand::select_and_scatter(
                    x,
                    source,
                    initial,
                    &self.window()?,
                    apply(select),
                    apply(scatter),
                )
            }
            "fft" => {
                use FftKind::*;
                let kinds =
                    [(Forward, "FFT"), (Inverse, "IFFT"), (Real, "RFFT"), (InverseReal, "IRFFT")];
                let kind = attributes.required("fft_type", one_of(&kinds))?;
                expand::fft(self.arrays::<1>()?[0], kind, &attributes.dims("fft_length")?)
            }
            "cholesky" => match (self.arrays()?, attributes.flag("lower", false)?) {
                ([a], true) => expand::cholesky(a),
                ([a], false) => expand::cholesky(a.matrix_transpose()).matrix_transpose(),
            },
            "triangular-solve" => self.triangular_solve()?,
            _ => return Err(self.unsupported()),
        })
    }

    fn unsupported(&self) -> Error {
        let error = error!("the operation `{}` is not supported", self.opcode);
        match self.opcode {
            "rng" | "rng-get-and-update-state" => {
                error.help("draw random numbers from a key or a seed that is an argument")
            }
            "set-dimension-size" | "dynamic-reshape" => {
                error.help("export the model with fixed sizes")
            }
            _ => {
                let unary = UnaryOp::ALL.iter().map(|op| op.name());
                error.suggest(self.opcode, unary.chain(BinaryOp::ALL.iter().map(|op| op.name())))
            }
        }
    }

    fn tuple_element(&self) -> Result<Vec<Tensor<'t>>> {
        let [Named { tensors: Tree::Tuple(items), .. }] = &self.operands[..] else {
            bail!("`get-tuple-element` takes one tuple");
        };
        let index = self.attributes.integer("index")?;
        let item = items.get(index).ok_or_else(|| error!("the tuple has no element {index}"))?;
        Ok(item.leaves().into_iter().map(|leaf| leaf.claim_parameter()).collect())
    }

    fn compare(&self) -> Result<Tensor<'t>> {
        let directions: Vec<_> = Comparison::ALL.iter().map(|&way| (way, way.name())).collect();
        let direction = self.attributes.required("direction", one_of(&directions))?;
        let types =
            [(true, "TOTALORDER"), (false, "FLOAT"), (false, "SIGNED"), (false, "UNSIGNED")];
        let [x, y] = self.pair()?;
        // Later releases of XLA write `order` in place of `type`.
        let order =
            self.attributes.optional("order", one_of(&[(true, "TOTAL"), (false, "PARTIAL")]))?;
        Ok(match order.or(self.attributes.optional("type", one_of(&types))?) {
            Some(true) => x.compare_total(direction, y),
            _ => x.compare(direction, y),
        })
    }

    /// The same bytes in memory, under another shape and layout.
    fn bitcast(&self) -> Result<Tensor<'t>> {
        let ([x], to) = (self.arrays()?, self.result(0)?);
        let from = self.operands.iter().flat_map(|operand| operand.declared.leaves());
        let stored = from.fold(x, |x, from| from.store(x));
        Ok(self.declared.leaves()[0].load(stored.bitcast(to.element)))
    }

    fn pad(&self) -> Result<Tensor<'t>> {
        let [x, fill] = self.arrays()?;
        let amounts = self.attributes.optional("padding", window::padding)?.unwrap_or_default();
        let grow = |&(low, high, interior): &(i64, i64, usize)| {
            Some(PadDim { low: low.try_into().ok()?, high: high.try_into().ok()?, interior })
        };
        Ok(match amounts.iter().map(grow).collect() {
            Some(dims) => self.tracer.apply(Op::Pad(dims), &[x, fill]),
            None => x.pad_interior(fill, &amounts),
        })
    }

    fn indexing(&self, names: &IndexingNames) -> Result<GeneralIndexing> {
        let dims = |name| self.attributes.dims(name);
        Ok(GeneralIndexing {
            dims: IndexingDims {
                window: dims(names.window)?,
                collapsed: dims(names.collapsed)?,
                indexed: dims(names.indexed)?,
            },
            index_vector_dim: self.attributes.integer("index_vector_dim")?,
            operand_batch: dims(names.operand_batch)?,
            indices_batch: dims(names.indices_batch)?,
        })
    }

    fn scatter(&self) -> Result<Vec<Tensor<'t>>> {
        let (all, combiner) = (self.flat(), self.region("to_apply")?);
        let (operands, [indices, updates @ ..]) = all.split_at(all.len() / 2) else {
            bail!("`scatter` takes operands, indices and updates");
        };
        let (indices, dims) = self.indexing(&SCATTER)?.normalize(*indices)?;
        if let (&[x], &[updates]) = (operands, updates) {
            let op = Op::Scatter { dims, combiner };
            let results = self.tracer.push(op, &[x, indices, updates]);
            return if x.count() == 0 { results.or(Ok(vec![x])) } else { results };
        }
        let combine = |old: &[_], new: &[_]| self.tracer.call(&combiner, &[old, new].concat());
        Ok(expand::scatter_many(operands, indices, updates, &dims, combine))
    }

    fn conditional(&self) -> Result<Vec<Tensor<'t>>> {
        let listed = self.attributes.optional("branch_computations", |lexer| {
            lexer.list("{", "}", |lexer| self.computations.reference(lexer))
        })?;
        let branches = match listed {
            Some(branches) => branches,
            None => vec![self.region("true_computation")?, self.region("false_computation")?],
        };
        let operands: Vec<_> = self.operands.iter().map(Named::flat).collect();
        let Some((&[selector], arguments)) = operands.split_first().map(|(s, rest)| (&s[..], rest))
        else {
            bail!("`conditional` takes a selector first");
        };
        ensure!(arguments.len() == branches.len(), "each branch needs one operand");
        if let [first, rest @ ..] = arguments
            && rest.iter().all(|other| other == first)
        {
            let operands = [&[selector.as_selector()], &first[..]].concat();
            return self.tracer.push(Op::Conditional { branches }, &operands);
        }
        let traced = branches.iter().zip(arguments).map(|(branch, arguments)| {
            self.tracer.trace(&[], |_| Ok(self.tracer.call(branch, arguments)))
        });
        self.tracer.case(selector, &traced.collect::<Result<Vec<_>>>()?)
    }

    fn random_bits(&self) -> Result<Vec<Tensor<'t>>> {
        use RngAlgorithm::*;
        // The default is the one that XLA picks on a CPU.
        let names = [(Philox, "rng_default"), (Philox, "rng_philox"), (ThreeFry, "rng_three_fry")];
        let algorithm = self.attributes.required("algorithm", one_of(&names))?;
        let [state] = self.arrays()?;
        Ok(<[_; 2]>::from(expand::rng_bit_generator(algorithm, state, self.result(1)?)).into())
    }

    fn triangular_solve(&self) -> Result<Tensor<'t>> {
        let ways = [
            ((false, false), "NO_TRANSPOSE"),
            ((true, false), "TRANSPOSE"),
            ((true, true), "ADJOINT"),
        ];
        let (transpose, conjugate) =
            self.attributes.optional("transpose_a", one_of(&ways))?.unwrap_or_default();
        let flag = |name| self.attributes.flag(name, false);
        let (left_side, lower, unit_diagonal) =
            (flag("left_side")?, flag("lower")?, flag("unit_diagonal")?);
        let how = TriangularSolve { left_side, lower, unit_diagonal, transpose, conjugate };
        self.arrays().map(|[a, b]| expand::triangular_solve(a, b, how))
    }
}
