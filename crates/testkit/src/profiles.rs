//! Random recorded profiles.

use inlay_jit::ic::{ClassId, MethodBuilder, MethodId, Named, Profile, ProfileBuilder, SiteKind};

use crate::{Dice, seeded_bytes};

/// The profile that `seed` stands for.
pub fn seeded(seed: u64) -> Profile {
    generate(&mut Dice::new(&seeded_bytes(seed, 2000)))
}

/// Draws from few ids and positions, so that two profiles overlap. An id always has the same name,
/// and most are names that a text profile can hold.
pub fn generate(dice: &mut Dice<'_>) -> Profile {
    let mut builder = ProfileBuilder::new();
    for _ in 0..dice.below(6) {
        let (method, id) = (MethodId(dice.range(0..=2)), dice.range(0..=4));
        fill(&mut builder.method(method, dice.below(2) as u64).unwrap(), dice, 0);
        let class = ["", "LA;", "Lé/B;", "[I", "éé\n"][id as usize];
        let receiver = Named::Receiver { method, fingerprint: 0, position: id };
        builder.name(MethodId(id), &format!("{class}->m{id}()V")).unwrap();
        builder.name(ClassId(id), class).unwrap();
        builder.name(receiver, class).unwrap();
    }
    builder.finish().unwrap()
}

fn fill(method: &mut MethodBuilder<'_>, dice: &mut Dice<'_>, depth: u32) {
    method.entries(dice.count());
    for _ in 0..dice.below(8) {
        let (at, a, b) = (dice.range(0..=2), dice.count(), dice.count());
        let keys = dice.list(4, |dice| (dice.range(0..=6), dice.count()));
        let classes = keys.iter().map(|&(key, count)| (ClassId(key), count));
        match dice.below(10) {
            0 => method.branch(at, a, b),
            1 => method.switch(at, keys.iter().map(|pair| pair.1), a),
            2 => method.call(at, a),
            3 => method.virtual_call(at, classes),
            4 => method.type_test(at, classes),
            5 => method.indirect_call(at, keys.iter().map(|&(key, n)| (MethodId(key), n))),
            6 => method.megamorphic(at, SiteKind::Virtual, a),
            7 => method.missing_types(at, SiteKind::Indirect, a),
            _ if depth == 3 => continue,
            _ => {
                let callee = method.callee(at, MethodId(dice.range(0..=1)), dice.below(2) as u64);
                fill(&mut callee.unwrap(), dice, depth + 1);
                continue;
            }
        }
        .unwrap();
    }
}
