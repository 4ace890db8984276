//! Made-up profiles, under which everything that can be inlined is. The boot images use this too, so
//! it does without `std`.

extern crate alloc;

use alloc::vec::Vec;

use inlay_jit::ic::{MethodId, Profile, ProfileBuilder};
use inlay_jit::inline::{Candidate, Policy, Verdict};
use wasmparser::{Operator, Parser, Payload};

pub struct Everything;

impl Policy for Everything {
    fn judge(&self, _: &Candidate) -> Verdict {
        Verdict::Inline("forced")
    }
}

/// Random counts under the right fingerprints: at every site, and at places that are none.
pub fn invent(binary: &[u8], seed: u64) -> Profile {
    const FINGERPRINT: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_XZ);
    let (mut imports, mut bodies) = (0, Vec::new());
    for payload in Parser::new(0).parse_all(binary).map_while(Result::ok) {
        match payload {
            Payload::CodeSectionEntry(body) => bodies.push(body),
            Payload::ImportSection(section) => {
                let types = section.into_imports().map_while(Result::ok).map(|import| import.ty);
                imports += types.filter(|ty| matches!(ty, wasmparser::TypeRef::Func(_))).count();
            }
            _ => {}
        }
    }
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut picker = rng.fork();
    let mut count = || rng.choice([0, 1, 300, 5000, 5000, 5000, 1 << 40, u64::MAX]).unwrap();
    let mut builder = ProfileBuilder::new();
    for (function, body) in (imports as u32..).zip(&bodies) {
        let fingerprint = FINGERPRINT.checksum(body.as_bytes());
        let mut method = builder.method(MethodId(function), fingerprint).unwrap();
        method.entries(count().max(1));
        let Ok(reader) = body.get_operators_reader() else { continue };
        for (operator, offset) in reader.into_iter_with_offsets().map_while(Result::ok) {
            let pos = (offset - body.range().start) as u32;
            let shared = count();
            let targets = [(); 5].map(|()| {
                let function = MethodId(picker.u32(..=(imports + bodies.len()) as u32));
                (function, if picker.u8(..4) == 0 { count() } else { shared })
            });
            match operator {
                Operator::If { .. } | Operator::BrIf { .. } => method.branch(pos, count(), count()),
                Operator::BrTable { .. } => method.switch(pos, [(); 7].map(|()| count()), count()),
                Operator::Call { .. } | Operator::ReturnCall { .. } => method.call(pos, count()),
                Operator::CallIndirect { .. } | Operator::ReturnCallIndirect { .. } => {
                    method.indirect_call(pos, targets)
                }
                _ if picker.u8(..8) == 0 => method.call(pos + 1, count()),
                _ if picker.u8(..8) == 0 => method.indirect_call(pos + 1, targets),
                _ => continue,
            }
            .unwrap();
        }
    }
    builder.finish().unwrap()
}
