//! The list that GDB reads.

use std::fmt::{self, Write};

use inlay_codegen::Settings;
use inlay_debug::{Compiled, Debugger, Gdb, Named, Sources};
use inlay_ic::MethodId;
use inlay_inline::Names;
use inlay_runtime::Host;

const ADDRESS: usize = 0x1000;

unsafe extern "C" {
    /// Its last word leads to the first entry, and the first word of each entry to the next.
    static mut __jit_debug_descriptor: [*const *const (); 3];
}

fn listed() -> usize {
    // SAFETY: no other test changes the list.
    let first = unsafe { __jit_debug_descriptor[2].as_ref() };
    // SAFETY: likewise.
    std::iter::successors(first, |next| unsafe { next.cast::<*const ()>().as_ref() }).count()
}

/// Does, while it is asked for a name, what another thread could do at that moment.
struct Rival<'a>(&'a Compiled);

impl Names for Rival<'_> {
    fn write(&self, _: MethodId, out: &mut dyn Write) -> fmt::Result {
        Gdb.installed(ADDRESS, &[(0, self.0.routine())], &Named("rival"));
        out.write_str("f")
    }
}

impl Sources for Rival<'_> {}

#[test]
fn two_announcements_of_one_address_leave_one_entry() {
    let mut functions =
        crate::compile(Host::default(), "func @f() {\nreturn\n}", Settings::default());
    functions[0].method = Some(MethodId(0));
    Gdb.installed(ADDRESS, &[(0, functions[0].routine())], &Rival(&functions[0]));
    assert_eq!(listed(), 1);
    Gdb.freed(ADDRESS);
    assert_eq!(listed(), 0);
}
