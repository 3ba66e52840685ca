//! Each example is one guest.
