//! NumPy's file format. It has no name for `bf16`, which NumPy saves as two bytes of no type.

use crate::files;
use firnc_base::ElementType::{self, *};
use firnc_base::{Context, Literal, Result, Shape, ensure, error};
use firnc_hlo::Op;
use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};
use std::io::Write;
use std::path::Path;

pub(crate) fn read(path: &Path) -> Result<Literal> {
    decode(&files::read(path)?).at(|| path.display())
}

fn decode(mut data: &[u8]) -> Result<Literal> {
    let header = NpyHeader::from_reader(&mut data)
        .map_err(|cause| error!("this is not a .npy file: {cause}").help("use numpy.save"))?;
    let dtype = header.dtype();
    let unsupported = || error!("its elements, {}, are not numbers that firnc has", dtype.descr());
    let DType::Plain(plain) = &dtype else { return Err(unsupported()) };
    let code = &plain.to_string()[1..];
    let element = ElementType::ALL.iter().find(|&&element| type_code(element) == code);
    let dims = Vec::from_iter(header.shape().iter().map(|&dim| dim as usize));
    let mut shape = Shape::new(*element.ok_or_else(unsupported)?, dims);
    ensure!(data.len() >= shape.bytes(), "it is cut off: {shape} needs {} bytes", shape.bytes());

    let is_transposed = header.order() == Order::Fortran;
    if is_transposed {
        shape.dims.reverse();
    }
    let (rank, width) = (shape.rank(), shape.element.real().bytes());
    let literal = Literal::build(shape, |bytes: &mut [u8]| {
        bytes.copy_from_slice(&data[..bytes.len()]);
        if plain.endianness() == Endianness::Big {
            bytes.chunks_mut(width).for_each(<[u8]>::reverse);
        }
    });
    if !is_transposed {
        return Ok(literal);
    }
    let transpose = Op::Transpose { permutation: (0..rank).rev().collect() };
    Ok(firnc_hlo::evaluate(&transpose, &[literal])?.remove(0))
}

pub(crate) fn write(literal: &Literal, out: &mut dyn Write) -> Result<()> {
    let Shape { element, dims } = literal.shape();
    let dtype = format!("<{}", type_code(*element)).parse().expect("NumPy knows every code");
    let dims = Vec::from_iter(dims.iter().map(|&dim| dim as u64));
    let options = WriteOptions::new_header_only().dtype(DType::Plain(dtype)).shape(&dims);
    Ok(options.writer(out).write_header_only()?.write_all(literal.bytes())?)
}

/// Adds `STEM0.npy`, `STEM1.npy` and so on in `folder` to the outputs.
pub(crate) fn write_all(
    outputs: &mut files::Outputs,
    folder: &Path,
    stem: &str,
    literals: &[Literal],
) -> Result<()> {
    literals.iter().enumerate().try_for_each(|(index, literal)| {
        outputs.add_with(&folder.join(format!("{stem}{index}.npy")), |out| write(literal, out))
    })
}

fn type_code(element: ElementType) -> String {
    let kind = match element {
        Pred => 'b',
        S8 | S16 | S32 | S64 => 'i',
        U8 | U16 | U32 | U64 => 'u',
        F16 | F32 | F64 => 'f',
        BF16 => 'V',
        C64 | C128 => 'c',
    };
    format!("{kind}{}", element.bytes())
}
