//! The front end and the inliner, through a toy stack machine.

mod errors;
mod frames;
mod inlining;
mod memory;
mod shapes;
