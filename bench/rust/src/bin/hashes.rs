use programs::{Sum, program, text};
use sha2::{Digest, Sha256, Sha512};
use sha3::Sha3_256;

program!(hash);

fn hash(sum: &mut Sum) {
    let text = text(1 << 20);
    for start in 0..32 {
        sum.bytes(Sha256::digest(&text[start..]));
        sum.bytes(Sha512::digest(&text[start..]));
        sum.bytes(Sha3_256::digest(&text[start..]));
    }
}
