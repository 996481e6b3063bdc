//! Reads checkpoints: `PREFIX.index` says where each tensor is in the `PREFIX.data-*` shards.
//!
//! The index is a sorted table in LevelDB's format, uncompressed: blocks of key-value pairs, an
//! index block that locates them, and a footer that locates the index block. A V1 checkpoint is
//! one such table named `PREFIX`, or one for each shard, with the tensors in its values.

use crate::decode::foreign_file;
use crate::types::{element_type, known_dims, shape_proto};
use firnc_base::{Context, Error, Result, bail, ensure, error};
use firnc_proto::{
    BundleEntryProto, BundleHeaderProto, Bytes, Message, SavedTensorSlices, TensorProto,
};
use prost::encoding::decode_varint;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const FOOTER_BYTES: usize = 48;
const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
/// Keys share their prefixes, so without a limit a small index could expand quadratically.
const MAX_KEY_BYTES: usize = 4096;

/// Saved values of variables.
pub struct Checkpoint(Format);

enum Format {
    /// The tensors, under the keys that V2 would give them.
    V1(BTreeMap<Vec<u8>, TensorProto>),
    V2 {
        entries: Table,
        shards: Vec<(PathBuf, Bytes)>,
    },
}

type Table = BTreeMap<Vec<u8>, Bytes>;

impl Checkpoint {
    /// Asks `read` for the index and then for each shard or, if there is no index, for V1's files.
    pub fn open(prefix: &Path, read: &mut dyn FnMut(&Path) -> Result<Bytes>) -> Result<Self> {
        let blame = |error, file: &[u8], path: &Path| {
            foreign_file(file).unwrap_or(error).at(path.display())
        };
        let index_path = prefix.with_added_extension("index");
        let index = match read(&index_path) {
            Ok(index) => index,
            Err(no_index) => {
                let mut tensors = BTreeMap::new();
                for path in v1_files(prefix) {
                    let missing = |error| if path == prefix { no_index.clone() } else { error };
                    let file = read(&path).map_err(missing)?;
                    tensors.extend(read_v1(&file).ok_or_else(|| blame(damaged(), &file, &path))?);
                }
                return Ok(Self(Format::V1(tensors)));
            }
        };
        let (entries, count) =
            read_index(&index).map_err(|error| blame(error, &index, &index_path))?;
        let shard = |shard| {
            let path = prefix.with_added_extension(format!("data-{shard:05}-of-{count:05}"));
            read(&path).map(|bytes| (path, bytes))
        };
        Ok(Self(Format::V2 { entries, shards: (0..count).map(shard).collect::<Result<_>>()? }))
    }

    /// The numeric tensor under `name`, if there is one. A `slice` that is not empty picks a part
    /// of a partitioned variable, as in `10 4 0,5:-`: the whole shape, then an extent a dimension.
    pub(crate) fn tensor(&self, name: &str, slice: &str) -> Result<Option<TensorProto>> {
        let key = if slice.is_empty() { name.as_bytes().to_vec() } else { slice_key(name, slice)? };
        let (entries, shards) = match &self.0 {
            Format::V1(tensors) => return Ok(tensors.get(&key).cloned()),
            Format::V2 { entries, shards } => (entries, shards),
        };
        let Some(entry) = entries.get(&key) else { return Ok(None) };
        let entry = BundleEntryProto::decode(entry.clone()).map_err(|_| damaged())?;
        if element_type(entry.dtype()).is_err() || !entry.slices.is_empty() {
            return Ok(None);
        }
        let shard = usize::try_from(entry.shard_id).ok().and_then(|shard| shards.get(shard));
        let (path, shard) = shard.ok_or_else(damaged)?;
        let content = section(shard, entry.offset as u64, entry.size as u64)
            .filter(|content| checksum(content) == entry.crc32c)
            .ok_or_else(|| foreign_file(shard).unwrap_or_else(damaged).at(path.display()))?;
        let dims = entry.shape.as_ref().map_or(Ok(Vec::new()), known_dims).at(|| "its entry")?;
        ensure!(content.is_empty() == dims.contains(&0), "its entry has no bytes");
        Ok(Some(TensorProto {
            dtype: entry.dtype,
            tensor_shape: Some(shape_proto(&dims)),
            tensor_content: content,
            ..TensorProto::default()
        }))
    }
}

/// TensorFlow names a V1 checkpoint in shards `PREFIX-?????-of-00003`. One shard's name does too.
fn v1_files(name: &Path) -> Vec<PathBuf> {
    let shards = || {
        let (first, count) = name.to_str()?.rsplit_once("-of-")?;
        let (prefix, shard) = first.rsplit_once('-')?;
        let count = count.parse::<u16>().ok().filter(|&count| count > 0 && shard.len() == 5)?;
        Some((0..count).map(|shard| format!("{prefix}-{shard:05}-of-{count:05}").into()).collect())
    };
    shards().unwrap_or_else(|| vec![name.to_owned()])
}

fn damaged() -> Error {
    error!("the checkpoint is cut off or damaged").help("copy or save it again")
}

fn section(bytes: &Bytes, offset: u64, size: u64) -> Option<Bytes> {
    let end = offset.checked_add(size).filter(|&end| end <= bytes.len() as u64)?;
    Some(bytes.slice(offset as usize..end as usize))
}

/// CRC-32C, masked as LevelDB stores it.
fn checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}

/// The entries by key, and the number of shards.
fn read_index(file: &Bytes) -> Result<(Table, i32)> {
    let entries = read_table(file).ok_or_else(damaged)?;
    let header = entries.get(&[][..]).and_then(|bytes| BundleHeaderProto::decode(&bytes[..]).ok());
    let header = header.ok_or_else(damaged)?;
    ensure!(!header.big_endian, "the checkpoint was saved on a big-endian machine");
    Ok((entries, header.num_shards))
}

fn read_v1(file: &Bytes) -> Option<BTreeMap<Vec<u8>, TensorProto>> {
    let mut table = read_table(file)?;
    let meta = SavedTensorSlices::decode(table.remove(&[][..])?).ok()?.meta?;
    let descriptions: BTreeMap<_, _> = meta.tensor.iter().map(|each| (&each.name, each)).collect();
    let mut tensors = BTreeMap::new();
    for (key, value) in table {
        let saved = SavedTensorSlices::decode(value).ok()?.data?;
        let whole = descriptions.get(&saved.name)?;
        let mut shape = whole.shape.clone().unwrap_or_default();
        let extents = saved.slice.unwrap_or_default().extent;
        for (dim, extent) in shape.dim.iter_mut().zip(&extents) {
            dim.size = extent.length.unwrap_or(dim.size);
        }
        let is_whole = extents.iter().all(|extent| extent.length.is_none());
        let elements = saved.data.unwrap_or_default();
        let tensor = TensorProto { dtype: whole.r#type, tensor_shape: Some(shape), ..elements };
        tensors.insert(if is_whole { saved.name.into_bytes() } else { key }, tensor);
    }
    Some(tensors)
}

fn read_table(file: &Bytes) -> Option<Table> {
    let mut footer = file.slice(file.len().checked_sub(FOOTER_BYTES)?..);
    footer.ends_with(&MAGIC).then_some(())?;
    let _meta_index = read_handle(&mut footer)?;
    let (mut entries, mut end_of_previous) = (BTreeMap::new(), 0);
    for (_, mut handle) in read_block(file, read_handle(&mut footer)?)? {
        let (offset, size) =
            read_handle(&mut handle).filter(|handle| handle.0 >= end_of_previous)?;
        entries.extend(read_block(file, (offset, size))?);
        end_of_previous = offset + size;
    }
    Some(entries)
}

/// A block's offset and size.
fn read_handle(bytes: &mut Bytes) -> Option<(u64, u64)> {
    Some((decode_varint(bytes).ok()?, decode_varint(bytes).ok()?))
}

/// A block is its pairs, a list of restart points and their count. After it come a byte that says
/// how it is compressed, and a checksum.
fn read_block(file: &Bytes, (offset, size): (u64, u64)) -> Option<Vec<(Vec<u8>, Bytes)>> {
    let block = section(file, offset, size.checked_add(5)?)?;
    let (summed, &sum) = block.split_last_chunk()?;
    let (rest, &[a, b, c, d, compression]) = summed.split_last_chunk()?;
    (compression == 0 && checksum(summed) == u32::from_le_bytes(sum)).then_some(())?;
    let restarts = u32::from_le_bytes([a, b, c, d]) as usize;
    let mut rest = block.slice(..rest.len().checked_sub(restarts.checked_mul(4)?)?);

    let (mut pairs, mut key) = (Vec::new(), Vec::new());
    while !rest.is_empty() {
        let mut length = || usize::try_from(decode_varint(&mut rest).ok()?).ok();
        let (shared, fresh, value) = (length()?, length()?, length()?);
        (fresh.checked_add(value)? <= rest.len() && shared <= key.len()).then_some(())?;
        (shared + fresh <= MAX_KEY_BYTES).then_some(())?;
        key.truncate(shared);
        key.extend(rest.split_to(fresh));
        pairs.push((key.clone(), rest.split_to(value)));
    }
    Some(pairs)
}

/// The key of one part of a partitioned variable. It is in a code that keeps order: a zero, the
/// name with its terminator, the rank with its length, and each extent's start and length.
fn slice_key(name: &str, slice: &str) -> Result<Vec<u8>> {
    let extents: Vec<_> = slice.rsplit(' ').next().unwrap_or_default().split(':').collect();
    let mut key = [&[0], name.as_bytes(), &[0, 1, 1, extents.len() as u8]].concat();
    for extent in extents {
        let numbers = if extent == "-" { Some(("0", "-1")) } else { extent.split_once(',') };
        let Some((Ok(start), Ok(length))) = numbers.map(|(a, b)| (a.parse(), b.parse())) else {
            bail!("`{slice}` is not a slice");
        };
        key.extend([start, length].into_iter().flat_map(ordered_signed));
    }
    Ok(key)
}

/// Big-endian two's complement in the fewest bytes that leave room for a bit a byte at the top,
/// with those bits flipped.
fn ordered_signed(number: i32) -> Vec<u8> {
    let magnitude = if number < 0 { !number } else { number };
    let length = magnitude.cast_unsigned().bit_width() as usize / 7 + 1;
    let header = ((1 << length) - 1) << (7 * length);
    (i64::from(number) ^ header).to_be_bytes()[8 - length..].to_vec()
}
