use jpeg_encoder::{ColorType, Encoder};
use programs::{Sum, program, rng};

program!(recode);

const SIDE: u16 = 1024;

fn recode(sum: &mut Sum) {
    let (mut rng, mut pixels) = (rng(), Vec::new());
    for (x, y) in (0..u32::from(SIDE)).flat_map(|y| (0..u32::from(SIDE)).map(move |x| (x, y))) {
        let shades = [x * y / 512, (x ^ y) / 4, (x * x + y * y) / 2048];
        pixels.extend(shades.map(|shade| (shade + rng.u32(..12)) as u8));
    }
    for (round, quality) in [95, 92, 90, 85, 80, 75, 60, 50].into_iter().enumerate() {
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, quality);
        encoder.set_progressive(round % 3 == 1);
        encoder.encode(&pixels, SIDE, SIDE, ColorType::Rgb).unwrap();
        pixels = jpeg_decoder::Decoder::new(&*file).decode().unwrap();
        sum.bytes(file);
    }
}
