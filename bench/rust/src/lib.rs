//! What the programs share: made-up input, a checksum, and a way to start and to print.

pub use fastrand::Rng;

/// The same numbers on every target, so long as no `usize` is drawn.
pub fn rng() -> Rng {
    Rng::with_seed(7)
}

/// A checksum of results.
#[derive(Default)]
pub struct Sum(pub u64);

impl Sum {
    pub fn number(&mut self, value: u64) {
        self.0 = (self.0 ^ value).wrapping_mul(0x100_0000_01b3).rotate_left(29);
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        let (words, rest) = bytes.as_ref().as_chunks();
        words.iter().for_each(|&word| self.number(u64::from_le_bytes(word)));
        rest.iter().for_each(|&byte| self.number(byte.into()));
    }
}

/// Words with a skewed distribution.
pub struct Words(Vec<String>);

impl Words {
    pub fn new(rng: &mut Rng) -> Self {
        let mut word = || (0..rng.u32(2..11)).map(|_| char::from(rng.u8(b'a'..=b'z'))).collect();
        Self((0..4096).map(|_| word()).collect())
    }

    pub fn pick(&self, rng: &mut Rng) -> &str {
        &self.0[(rng.u32(..4096) >> rng.u32(..10)) as usize]
    }
}

/// At least `bytes` of words, numbers and line breaks.
pub fn text(bytes: usize) -> String {
    let (mut rng, mut text) = (rng(), String::new());
    let words = Words::new(&mut rng);
    while text.len() < bytes {
        match rng.u32(..23) {
            0 => text += &rng.u32(..100_000).to_string(),
            _ => text += words.pick(&mut rng),
        }
        text.push(if rng.u32(..12) == 0 { '\n' } else { ' ' });
    }
    text
}

/// Makes a program, which is also a WASI command, of a `fn(&mut Sum)`.
#[macro_export]
macro_rules! program {
    ($work:ident) => {
        fn main() {
            let mut sum = $crate::Sum::default();
            $work(&mut sum);
            $crate::print(&format!("{} {:016x}\n", env!("CARGO_BIN_NAME"), sum.0));
        }

        #[cfg(target_family = "wasm")]
        // SAFETY: this target has no start-up code that defines the name.
        #[unsafe(no_mangle)]
        extern "C" fn _start() {
            main();
        }
    };
}

#[cfg(not(target_family = "wasm"))]
pub fn print(text: &str) {
    print!("{text}");
}

#[cfg(target_family = "wasm")]
pub fn print(text: &str) {
    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        fn fd_write(file: u32, pieces: *const [usize; 2], count: u32, written: *mut u32) -> u32;
    }
    // SAFETY: the one piece is the address and length of `text`.
    let error = unsafe { fd_write(1, &[text.as_ptr() as usize, text.len()], 1, &mut 0) };
    assert_eq!(error, 0);
}
