//! Every form, checked against a disassembler.
