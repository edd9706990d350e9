//! The macros of Protobase. Use them through the `protobase` library, which re-exports them.
