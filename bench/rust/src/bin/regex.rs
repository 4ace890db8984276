use programs::{Sum, program, text};

program!(search);

fn search(sum: &mut Sum) {
    let text = text(1 << 20);
    let patterns = [
        r"\b\w*[aeiou]{2}\w*\b",
        r"(\d+) ([a-m]\w+)",
        r"(?im)^[a-f]\w+ .*[x-z]$",
        r"(\w)(\w+?)(e|a|io)\s",
        r"ab|cd|ef|gh|ij|kl|mn|op",
        r"\p{L}{9,}\s\p{L}{2,3}\s",
    ];
    for pattern in patterns.repeat(9) {
        for groups in regex::Regex::new(pattern).unwrap().captures_iter(&text) {
            groups.iter().flatten().for_each(|group| sum.number(group.end() as u64));
        }
    }
}
