use brotli::enc::BrotliEncoderParams;
use programs::{Sum, program, text};

program!(compress);

fn compress(sum: &mut Sum) {
    let text = text(1 << 20);
    for (quality, bytes) in [(1, 1 << 20), (4, 1 << 20), (6, 1 << 20), (9, 1 << 19), (11, 1 << 16)]
    {
        let (input, mut packed) = (&text.as_bytes()[..bytes], Vec::new());
        let parameters = BrotliEncoderParams { quality, ..BrotliEncoderParams::default() };
        brotli::BrotliCompress(&mut &*input, &mut packed, &parameters).unwrap();
        sum.bytes(&packed);
        for _ in 0..4 {
            let mut output = Vec::new();
            brotli::BrotliDecompress(&mut &*packed, &mut output).unwrap();
            assert!(output == input);
        }
    }
}
