//! Memory stays flat while code comes and goes.

use inlay_codegen::Compiler;
use inlay_inline::Assumption;
use inlay_ir::Type::I64;
use inlay_ir::{Resume, Signature};
use inlay_opt::Builder;
use inlay_runtime::{CodeInfo, detect_host};
use inlay_testkit::ration::live_bytes;

use crate::rig::*;

/// How many functions are installed at a time. They die in random order, which leaves gaps.
const KEPT: usize = 48;
/// By this cycle every table has reached its size.
const WARM: u64 = 1000;

/// `INLAY_CYCLES` sets how long it runs.
#[test]
fn compiling_installing_invalidating_and_freeing_keep_memory_flat() {
    let cycles = std::env::var("INLAY_CYCLES").map_or(3 * WARM, |count| count.parse().unwrap());
    let (mut rng, mut kept) = (fastrand::Rng::with_seed(1), Vec::with_capacity(KEPT + 1));
    let before = live_bytes();
    let (mut rig, mut b, mut compiler) = (Rig::new(), Builder::new(), Compiler::new(detect_host()));
    // The most heap and code memory in use, until it is warm and afterwards.
    let mut peaks = [[0; 2]; 2];
    for cycle in 0..cycles {
        b.begin(UNARY);
        let x = b.arg(0);
        for pos in 0..rng.u32(1..12) {
            let state = state(&mut b, pos, Resume::Execute, &[x]);
            b.watch(state);
            b.call(HELPER, Signature::runtime(&[I64], &[]), &[x]);
        }
        let number = b.i64(cycle as i64);
        b.ret(&[number]);
        let code = compiler.compile(b.finish().unwrap(), &rig.settings).unwrap();
        let assumptions = &[Assumption(cycle), Assumption(u64::MAX)];
        let info = CodeInfo { tag: cycle, assumptions, ..CodeInfo::default() };
        kept.push(rig.vm.cache().install(code, info, |_| None, |_| true).unwrap());

        let now = [live_bytes().wrapping_sub(before), rig.vm.cache().space().memory().lent_bytes];
        let peak = &mut peaks[usize::from(cycle >= WARM)];
        *peak = [peak[0].max(now[0]), peak[1].max(now[1])];

        if kept.len() > KEPT {
            let old = kept.swap_remove(rng.usize(..KEPT));
            assert_eq!(rig.vm.call(old.address(), 0), Ok(old.tag()));
            rig.vm.cache().invalidate_assumption(Assumption(old.tag()), drop).unwrap();
            assert_eq!(rig.vm.call(old.address(), 0), Ok(INTERPRETED));
            rig.vm.report();
            assert_eq!(rig.vm.reclaim(), [old.tag()]);
        }
    }
    drop((rig, b, compiler));
    assert_eq!(live_bytes(), before);
    let [[warm_heap, warm_code], [heap, code]] = peaks;
    println!("{WARM} cycles: {warm_heap} bytes of heap and {warm_code} of code memory");
    println!("{cycles} cycles: {heap} bytes of heap and {code} of code memory");
    // The mix of sizes varies, and so does the number of leaves in the index.
    assert!(heap < warm_heap + (12 << 10) && code == warm_code);
}
