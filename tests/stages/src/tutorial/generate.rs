//! Turns bytes into a program that always ends.
//!
//! Each function and method takes an integer `x` and a depth `d`, and has the integer `y` and the
//! object `o`. Most values have the right type, so that code gets hot before it meets a wrong one.

use inlay_testkit::Dice;

const CLASSES: usize = 6;
const FUNCTIONS: usize = 3;

struct Generator<'a> {
    dice: Dice<'a>,
    in_class: bool,
}

pub fn program(bytes: &[u8]) -> String {
    let mut g = Generator { dice: Dice::new(bytes), in_class: true };
    let mut text = String::from(
        "class Fuel(left) {}\nlet fuel = new Fuel(0);\nlet g0 = 3;\nlet g1 = 5;\nlet round = 0;\n",
    );
    // The field `f` lies at two offsets, and some classes have it as a method or not at all.
    let headers = ["(a, f)", " : C0", " : C1", "(f, a)", " : C3", "(a, b)"];
    for (class, header) in headers.iter().enumerate() {
        text += &format!("class C{class}{header} {{\n");
        for name in ["m", "n", "f"] {
            if g.dice.below(3) == 0 || name == "m" && header.starts_with('(') {
                text += &format!("fn {name}{}\n", g.function(2));
            }
        }
        if class == CLASSES - 1 || g.dice.below(2) == 0 {
            text += "fn missing(name, all) => all[0] + this.a;\n";
        }
        text += "}\n";
    }
    g.in_class = false;
    for function in 0..FUNCTIONS {
        text += &format!("fn f{function}{}\n", g.function(3));
    }
    text += "fn make(n, k) {\nlet f = fn(x, d) => x + k;\nif k & 4 == 0 { f = f0; }\n";
    for class in 0..CLASSES {
        let fields = if (3..5).contains(&class) { "f, k" } else { "k, f" };
        text += &format!("if n == {class} {{ return new C{class}({fields}); }}\n");
    }
    text += "}\nlet all = array(8);\nfor i in 0..8 { all[i] = make(i % 6, i); }\n";
    text + "for i in 0..30 {\nround = i;\nfuel.left = 12;\n\
        try { print(f1(i, 3), f2(i, 3)); } catch e { print(e); print_trace(); }\n}\n"
}

impl Generator<'_> {
    fn function(&mut self, depth: usize) -> String {
        let (object, body) = (self.new_object(), self.block(depth));
        format!(
            "(x, d) {{\nif d == 0 or fuel.left <= 0 {{ return x; }}\nfuel.left = fuel.left - 1;\n\
             let y = 1;\nlet o = {object};\n{body}return (x + y + o.a) % 1000;\n}}"
        )
    }

    fn block(&mut self, depth: usize) -> String {
        (0..=self.dice.below(3)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        match self.dice.below(if depth == 0 { 8 } else { 15 }) {
            0..=2 => format!("{} = {};", self.dice.pick(&["x", "y", "y", "o.a"]), self.int(2)),
            3 => format!("o = {};", self.new_object()),
            4 => format!("y = y + {};", self.call(1)),
            5 => format!("all[{} & 7] = o;", self.int(0)),
            6 => {
                let action = self.dice.pick(&[
                    "g0 = y;",
                    "g1 = x;",
                    "f0 = f2;",
                    "throw o;",
                    "throw y;",
                    "return y;",
                    "y = nil;",
                    "collect();",
                    "o = [o];",
                    "x = x * 4000000000000000000;",
                ]);
                format!("if round == {} {{ {action} }}", 10 + self.dice.below(20))
            }
            7 => {
                format!("if {} {{ {} }}", self.test(0), self.dice.pick(&["throw x;", "return y;"]))
            }
            8 | 9 => {
                format!(
                    "if {} {{\n{}}} else {{\n{}}}",
                    self.test(1),
                    self.block(inner),
                    self.block(inner)
                )
            }
            10..=12 => {
                format!(
                    "for i in 0..{} {{\ny = y + i;\n{}}}",
                    self.dice.below(6),
                    self.block(inner)
                )
            }
            _ => format!(
                "try {{\n{}}} catch e {{\nprint(e, y);\n{}}}",
                self.block(inner),
                self.block(inner)
            ),
        }
    }

    fn new_object(&mut self) -> String {
        match self.dice.below(4) {
            0 => format!("all[{}]", self.dice.pick(&["0", "x & 7", "round / 4", "x & 1"])),
            1 if self.in_class => "this".into(),
            2 => format!("make({}, x)", self.dice.below(CLASSES)),
            _ => "all[round & 3]".into(),
        }
    }

    fn test(&mut self, depth: usize) -> String {
        match self.dice.below(if depth == 0 { 2 } else { 5 }) {
            0 => format!(
                "{} {} {}",
                self.int(1),
                self.dice.pick(&["==", "!=", "<", "<=", ">", ">="]),
                self.int(0)
            ),
            1 => format!("round > {}", 15 + self.dice.below(20)),
            2 => format!("not {}", self.test(0)),
            _ => format!("{} {} {}", self.test(0), self.dice.pick(&["and", "or"]), self.test(0)),
        }
    }

    fn call(&mut self, depth: usize) -> String {
        let callee = match self.dice.below(8) {
            0..=3 => format!("o.{}", self.dice.pick(&["m", "m", "n", "f"])),
            4 => format!("(fn(z, d) => z + {})", self.int(depth)),
            _ => format!("f{}", self.dice.below(FUNCTIONS)),
        };
        format!("{callee}({}, max(d - 1, 0))", self.int(depth))
    }

    fn int(&mut self, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        match self.dice.below(if depth == 0 { 4 } else { 12 }) {
            0 => self.dice.pick(&["0", "1", "2", "7", "-1", "-13", "1000"]).into(),
            1 if self.in_class => "this.a".into(),
            1..=3 => self.dice.pick(&["x", "y", "x", "y", "g0", "g1", "o.a", "round"]).into(),
            4..=6 => {
                let operator = self.dice.pick(&["+", "+", "-", "-", "*", "&", "|", "^", "/", "%"]);
                format!("({} {operator} {})", self.int(inner), self.int(inner))
            }
            7 => format!("max({}, {})", self.int(inner), self.int(inner)),
            8 => format!("[{}, {}, len(all)][round / 9]", self.int(inner), self.int(inner)),
            9 => format!("({} and {} or 2)", self.test(0), self.int(inner)),
            _ => self.call(inner),
        }
    }
}
