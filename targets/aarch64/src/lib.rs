//! The AArch64 back end.

#![no_std]
