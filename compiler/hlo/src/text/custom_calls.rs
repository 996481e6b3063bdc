//! Custom calls. Those that JAX and TensorFlow use for XLA's own library are expanded, and the
//! rest are the user's.

use super::attributes::{Attributes, one_of};
use super::names::API_VERSIONS;
use super::operations::Line;
use super::tree::declared;
use crate::expand::{self, Pivoting, Reflections, Schur, TriangularSolve, Tridiagonal};
use crate::{CustomCall, CustomCallApi, Op, Tensor};
use firnc_base::{Lexer, Result, ensure, error};

/// They place an array on devices, and there is only one.
const ANNOTATIONS: [&str; 6] = [
    "Sharding",
    "LayoutConstraint",
    "annotate_device_placement",
    "xla.sdy.FuncResultSharding",
    "xla.sdy.PropagationBarrier",
    "xla.sdy.ShardingGroup",
];

impl<'t> Line<'_, 't> {
    pub(super) fn custom_call(&self) -> Result<Vec<Tensor<'t>>> {
        let target = self.attributes.required("custom_call_target", Lexer::string)?;
        let target = String::from_utf8(target).map_err(|_| error!("the target is not UTF-8"))?;
        let has_side_effect = self.attributes.flag("custom_call_has_side_effect", false)?;
        let is_typed =
            self.attributes.optional("api_version", |l| Ok(l.sees("API_VERSION_TYPED_FFI")))?;
        // The letter after the prefix is the element type, which the operands also say.
        let routine = target.strip_circumfix("lapack_", "_ffi").and_then(|name| name.get(1..));
        let known = match routine {
            Some(routine) => self.lapack(routine)?,
            None => self.builtin(&target)?,
        };
        match known {
            Some(results) => Ok(results),
            None if is_typed == Some(true) => {
                let error = error!("the custom call `{target}` needs XLA's runtime");
                Err(error.help("compute it outside the model, or write it with other operations"))
            }
            None => self.external(target, has_side_effect),
        }
    }

    /// A call of the user's function, which sees its arrays in their declared layouts.
    fn external(&self, target: String, has_side_effect: bool) -> Result<Vec<Tensor<'t>>> {
        let api = self.attributes.optional("api_version", one_of(&API_VERSIONS))?;
        let opaque = self.attributes.optional("backend_config", Lexer::string)?.unwrap_or_default();
        let layouts = self
            .attributes
            .optional("operand_layout_constraints", |lexer| lexer.list("{", "}", declared))?;
        let mut operands = self.flat();
        ensure!(operands.len() <= self.operands.len(), "a custom call cannot take a tuple");
        for (operand, layout) in
            operands.iter_mut().zip(layouts.iter().flatten().flat_map(|tree| tree.leaves()))
        {
            *operand = layout.store(*operand);
        }
        let leaves = self.declared.leaves();
        let results = leaves.iter().map(|leaf| leaf.stored_shape()).collect();
        let api = api.unwrap_or(CustomCallApi::Original);
        let call = CustomCall { target, api, opaque, has_side_effect, results };
        let stored = self.tracer.push(Op::CustomCall(call.into()), &operands)?;
        Ok(leaves.iter().zip(stored).map(|(leaf, stored)| leaf.load(stored)).collect())
    }

    /// The calls that XLA itself expands.
    fn builtin(&self, target: &str) -> Result<Option<Vec<Tensor<'t>>>> {
        Ok(Some(match target {
            _ if ANNOTATIONS.contains(&target) => self.flat(),
            "Qr" => return self.lapack("geqrf"),
            "ProductOfElementaryHouseholderReflectors" => return self.lapack("orgqr"),
            "Eigh" => {
                let is_lower =
                    self.attributes.required("backend_config", Lexer::string)?.starts_with(b"1");
                let (values, vectors) = expand::eigh(self.arrays::<1>()?[0], is_lower)?;
                vec![vectors, values]
            }
            "TopK" => {
                let k = self.result(0)?.dims.last().copied().unwrap_or_default();
                <[_; 2]>::from(self.arrays::<1>()?[0].top_k(k, true)).into()
            }
            _ => return Ok(None),
        }))
    }

    /// Whether one of LAPACK's options is `letter`.
    fn option_is(&self, name: &str, letter: u8) -> Result<bool> {
        let options = self.attributes.required("backend_config", Attributes::scan_braces)?;
        Ok(options.required(name, Lexer::integer::<u8>)? == letter)
    }

    /// LAPACK's `info` as result `index`: nonzero for each matrix in which `has_failed` anywhere.
    fn info(&self, index: usize, has_failed: Tensor<'t>) -> Result<Tensor<'t>> {
        let shape = self.result(index)?;
        Ok(has_failed.any(&Vec::from_iter(shape.rank()..has_failed.rank())).convert(shape.element))
    }

    /// With Schur's form for `gees`, and the eigenvectors for `geev`. Those of a real matrix come
    /// as two real arrays.
    fn eigenvalues(&self, routine: &str) -> Result<Vec<Tensor<'t>>> {
        let [a] = self.arrays()?;
        let schur = Schur::of(a)?;
        let values = schur.values();
        let mut results = if a.element().is_complex() {
            vec![values]
        } else {
            vec![values.real(), values.imag()]
        };
        if routine == "geev" {
            results.extend(schur.eigenvectors());
        } else {
            ensure!(self.option_is("sort", b'N')?, "Schur's form cannot be sorted");
            results.splice(0..0, [schur.triangle, schur.vectors]);
            results.push(self.tracer.zeros(self.result(results.len())?));
        }
        results.push(self.info(results.len(), schur.triangle.is_nan())?);
        Ok(results)
    }

    fn lapack(&self, routine: &str) -> Result<Option<Vec<Tensor<'t>>>> {
        Ok(Some(match routine {
            "potrf" => {
                let [a] = self.arrays()?;
                let is_lower = self.option_is("uplo", b'L')?;
                let orient = |a: Tensor<'t>| if is_lower { a } else { a.matrix_transpose() };
                let factor = orient(expand::cholesky(orient(a)));
                vec![factor, self.info(1, factor.is_nan())?]
            }
            "getrf" => {
                let lu = expand::lu(self.arrays::<1>()?[0]);
                vec![
                    lu.factors,
                    lu.pivots + 1,
                    self.info(2, expand::diagonal(lu.factors).equal(0))?,
                ]
            }
            "trsm" => {
                let how = TriangularSolve {
                    left_side: self.option_is("side", b'L')?,
                    lower: self.option_is("uplo", b'L')?,
                    unit_diagonal: self.option_is("diag", b'U')?,
                    transpose: !self.option_is("trans_x", b'N')?,
                    conjugate: self.option_is("trans_x", b'C')?,
                };
                self.arrays().map(|[a, b]| vec![expand::triangular_solve(a, b, how)])?
            }
            "gtsv" => {
                let [lower, main, upper, b] = self.arrays()?;
                let x = Tridiagonal { lower, main, upper }.solve(b, Pivoting::Partial)?;
                vec![lower, main, upper, x, self.info(4, x.is_nan())?]
            }
            "geqrf" => {
                let Reflections { packed, taus } = Reflections::of(self.arrays::<1>()?[0])?;
                vec![packed, taus]
            }
            "geqp3" => {
                let (Reflections { packed, taus }, order) =
                    Reflections::pivoted(self.arrays::<2>()?[0])?;
                vec![packed, order + 1, taus]
            }
            "gehrd" => {
                let Reflections { packed, taus } =
                    Reflections::to_hessenberg(self.arrays::<1>()?[0])?;
                vec![packed, taus, self.tracer.zeros(self.result(2)?)]
            }
            "gees" | "geev" => self.eigenvalues(routine)?,
            "orgqr" | "ungqr" => {
                let [packed, taus] = self.arrays()?;
                vec![Reflections { packed, taus }.product(expand::matrix_dims(packed)?.2)?]
            }
            "syevd" | "heevd" => {
                let (values, vectors) =
                    expand::eigh(self.arrays::<1>()?[0], self.option_is("uplo", b'L')?)?;
                vec![vectors, values, self.info(2, values.is_nan())?]
            }
            "gesdd" | "gesvd" => {
                let [a] = self.arrays()?;
                let (values, mut u, v) = expand::svd(a, self.option_is("mode", b'A')?)?;
                let mut v = expand::adjoint(v);
                if self.option_is("mode", b'N')? {
                    (u, v) =
                        (self.tracer.zeros(self.result(2)?), self.tracer.zeros(self.result(3)?));
                }
                vec![a, values, u, v, self.info(4, values.is_nan())?]
            }
            _ => return Ok(None),
        }))
    }
}
