//! Compressed segments: whole, unfinished, damaged and too large.

use super::*;

#[test]
fn every_codec_is_read() {
    let sample = Sample::of("records");
    for suffix in CODECS {
        for file in &sample.files {
            sample.write(&format!("{suffix}/{}.{suffix}", file.name), &pack(suffix, &file.bytes));
        }
        sample.assert_whole(&[&sample.path(suffix)]);
    }
}

#[test]
fn the_contents_outrank_the_suffix() {
    let sample = Sample::of("boundaries");
    let suffixes = ["", ".br", ".gz", "", ".zst", ".lz4"];
    for (file, (codec, suffix)) in sample.files[1..].iter().zip(CODECS.iter().zip(suffixes)) {
        sample.write(&format!("wal/{}{suffix}", file.name), &pack(codec, &file.bytes));
    }
    sample.write(&format!("wal/{}.br", sample.files[0].name), &sample.files[0].bytes);
    sample.assert_whole(&[&sample.path("wal")]);
}

#[test]
fn a_file_may_be_several_streams() {
    let sample = Sample::of("records");
    for suffix in ["gz", "zst", "lz4", "bz2", "xz", "snappy"] {
        for file in &sample.files {
            let parts = file.bytes.chunks(300_000).flat_map(|part| pack(suffix, part));
            sample.write(&format!("{suffix}/{}", file.name), &parts.collect::<Vec<_>>());
        }
        sample.assert_whole(&[&sample.path(suffix)]);
    }
}

#[test]
fn junk_after_a_finished_stream_is_ignored() {
    let sample = Sample::of("records");
    for (file, suffix) in sample.files.iter().zip(["gz", "lz4"]) {
        let packed = [pack(suffix, &file.bytes), b"left from a longer file".to_vec()].concat();
        sample.write(&format!("wal/{}.{suffix}", file.name), &packed);
    }
    sample.assert_whole(&[&sample.path("wal")]);
}

#[test]
fn a_compressed_partial_is_unfinished_and_unpadded() {
    let sample = Sample::of("partial");
    let [whole, partial] = &sample.files[..] else { panic!("two files") };
    let written = partial.bytes.iter().rposition(|&byte| byte != 0).unwrap() + 1;
    for (suffix, trailer_len) in [("gz", 8), ("lz4", 4)] {
        let packed = pack(suffix, &partial.bytes[..written]);
        let name = format!("{suffix}/{}.{suffix}.partial", &partial.name[..24]);
        sample.write(&name, &packed[..packed.len() - trailer_len]);
        sample.write(&format!("{suffix}/{}", whole.name), &whole.bytes);
        sample.assert_whole(&[&sample.path(suffix)]);
    }
}

#[test]
fn a_stream_that_is_cut_short_is_damage() {
    let sample = Sample::of("records");
    let [first, last] = &sample.files[..] else { panic!("two files") };
    for suffix in CODECS {
        let packed = pack(suffix, &last.bytes);
        sample.write(&format!("{suffix}/{}", first.name), &first.bytes);
        sample.write(&format!("{suffix}/{}.{suffix}", last.name), &packed[..packed.len() / 2]);
        assert_damage(&[&sample.path(suffix)], &last.name, "");
    }
}

#[test]
fn a_wrong_gzip_checksum_is_damage() {
    let sample = Sample::of("records");
    let wal = sample.store("wal");
    let mut packed = pack("gz", &sample.files[0].bytes);
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    sample.write(&format!("wal/{}", sample.files[0].name), &packed);
    assert_damage(&[&wal], &sample.files[0].name, "gzip data is damaged");
}

#[test]
fn a_bomb_is_not_unpacked_past_the_segment_size() {
    let sample = Sample::of("records");
    let wal = sample.store("wal");
    // 100 GiB.
    let zeros = pack("zst", &vec![0; 4 << 20]).repeat(25_600);
    let bomb = [pack("zst", &sample.files[0].bytes), zeros].concat();
    sample.write(&format!("wal/{}", sample.files[0].name), &bomb);
    assert_damage(&[&wal], &sample.files[0].name, "more than the 1048576 bytes");
}

#[test]
fn a_window_that_needs_too_much_memory_is_refused() {
    let sample = Sample::of("records");
    let file = &sample.files[0];
    let with = |suffix, offset: usize, bytes: &[u8]| {
        let mut packed = pack(suffix, &file.bytes);
        packed[offset..][..bytes.len()].copy_from_slice(bytes);
        sample.write(&format!("{}.{suffix}", file.name), &packed)
    };
    // Each header now asks for a window of 1 GiB.
    for path in
        [with("zst", 5, &[20 << 3]), with("lzma", 1, &[0, 0, 0, 0x40]), with("br", 0, &[0x11, 30])]
    {
        verify(&[&path]).refuses(&[&file.name, "more than 128 MiB of memory"]);
    }
}
