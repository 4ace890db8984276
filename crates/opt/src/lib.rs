//! The optimising builder.

#![no_std]
