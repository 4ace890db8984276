//! The x86-64 back end.

#![no_std]
