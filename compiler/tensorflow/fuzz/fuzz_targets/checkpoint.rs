//! Checkpoint indexes. The input is tried as a whole file, and also as a block of pairs inside a
//! sound file, since no mutation would get past the checksums.

#![no_main]

use firnc_tensorflow::{Checkpoint, GraphDef};
use std::path::Path;

const GRAPH: &str = "node { name: 'w' op: 'VarHandleOp' }";
/// The pair under the empty key, which says that there is one shard.
const HEADER: &[u8] = &[0, 0, 2, 0x08, 1];

/// Appends a block with no restart points, and gives its handle.
fn append_block(file: &mut Vec<u8>, pairs: &[u8]) -> [u8; 4] {
    let (offset, block) = (file.len(), [pairs, &[0; 5]].concat());
    file.extend(&block);
    file.extend(crc32c::crc32c(&block).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes());
    let [[a, b], [c, d]] = [offset, block.len() - 1].map(|n| [n as u8 | 0x80, (n >> 7) as u8]);
    [a, b, c, d]
}

fn table(pairs: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let data = append_block(&mut file, &[HEADER, pairs].concat());
    let index = append_block(&mut file, &[&[0, 0, 4], &data[..]].concat());
    let magic = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
    [&file[..], &[0, 0], &index, &[0; 34], &magic].concat()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut graph: GraphDef = firnc_proto::parse_text(GRAPH).unwrap();
    for index in [bytes.to_vec(), table(bytes)] {
        // A damaged header can ask for any number of shards, of which two exist.
        let mut files = [index, vec![0; 64], vec![0; 64]].into_iter();
        let mut read = |_: &Path| Ok(files.next().ok_or(std::io::Error::other("no file"))?.into());
        if let Ok(checkpoint) = Checkpoint::open(Path::new("model"), &mut read) {
            let _ = checkpoint.restore(&mut graph);
        }
    }
});
