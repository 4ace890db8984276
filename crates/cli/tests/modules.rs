//! Separately compiled tutorial modules, on the command line.

mod common;

use common::Folder;

const LIBRARY: &str = "class Greeter { noinline fn name() => 7; } print(1);";
const USER: &str = "let n = 0; for i in 0..5000 { n = n + new Greeter().name(); } print(n);";

#[test]
fn modules_are_compiled_apart_and_linked() {
    let folder = Folder::with(&[("lib.tut", LIBRARY), ("app.tut", USER)]);
    folder.prints("compile lib.tut -o lib.tutm");
    folder.prints("compile lib.tut -o bare.tutm --no-inline-info");
    folder.prints("compile app.tut --import lib.tutm -o app.tutm");
    for (files, has_info) in
        [("app.tutm --import lib.tutm", true), ("app.tut --import bare.tutm", false)]
    {
        assert_eq!(folder.prints(&format!("run {files} --log log")), "1\n35000\n");
        assert_eq!(folder.read("log").contains("marked no-inline"), has_info);
    }
    folder.fails("run app.tutm", 1, "app.tutm: it was not compiled against");
    folder.fails("run app.tut --import lib.tut", 1, "lib.tut: not a tutorial module");
    folder.fails("compile app.tut --import lib.tutm -o lib.tutm", 2, "would overwrite an import");
}

#[test]
fn an_error_names_the_module_that_it_is_in() {
    let library = "class Greeter {\n fn name(n) => 7 / n; }";
    let user = "print(new Greeter().name(0));";
    let folder = Folder::with(&[("lib.tut", library), ("app.tut", user), ("own.tut", "throw 1;")]);
    folder.prints("compile lib.tut -o lib.tutm");
    folder.fails("run app.tut --import lib.tutm", 1, "error: lib.tutm:2:");
    folder.fails("run own.tut --import lib.tutm", 1, "error: own.tut:1:");
}
