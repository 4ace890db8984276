use programs::{Sum, Words, program, rng};
use pulldown_cmark::{Options, Parser, html};

program!(render);

fn render(sum: &mut Sum) {
    let (mut rng, mut source) = (rng(), String::new());
    let words = Words::new(&mut rng);
    while source.len() < 1 << 20 {
        source += ["", "", "\n", "## ", "- ", "  1. ", "> ", "    "][rng.u8(..8) as usize];
        for _ in 0..rng.u32(1..14) {
            let word = words.pick(&mut rng);
            source += &match rng.u32(..24) {
                0 => format!("*{word}* "),
                1 => format!("**{word}** "),
                2 => format!("`{word}` "),
                3 => format!("[{word}]({word}.md) "),
                4 => format!("{word} &amp; <b> "),
                _ => format!("{word} "),
            };
        }
        source.push('\n');
    }
    for _ in 0..20 {
        let mut page = String::new();
        html::push_html(&mut page, Parser::new_ext(&source, Options::ENABLE_TABLES));
        sum.bytes(page);
    }
}
