use programs::{Rng, Sum, Words, program, rng};
use serde_json::{Value, json};

program!(convert);

fn value(rng: &mut Rng, words: &Words, depth: u32) -> Value {
    let count = rng.u32(2..9);
    match rng.u32(if depth == 0 { 0..4 } else { 2..9 }) {
        0 => json!(rng.bool()),
        1 => json!(rng.f64() * 1e4),
        2 => json!(rng.i32(..) >> rng.u32(..32)),
        3 => json!(format!("{} \"{}\"\n", words.pick(rng), words.pick(rng))),
        4 | 5 => (0..count).map(|_| value(rng, words, depth - 1)).collect(),
        _ => (0..count).map(|_| (words.pick(rng), value(rng, words, depth - 1))).collect(),
    }
}

fn convert(sum: &mut Sum) {
    let mut rng = rng();
    let words = Words::new(&mut rng);
    let mut document: Value = (0..200).map(|_| value(&mut rng, &words, 4)).collect();
    for _ in 0..15 {
        let text = serde_json::to_string_pretty(&document).unwrap();
        sum.bytes(&text);
        document = serde_json::from_str(&text).unwrap();
    }
}
