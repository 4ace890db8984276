//! The fuzzers' generators and oracles, on fixed seeds.

mod reduce;
mod seeded;
mod shapes;
