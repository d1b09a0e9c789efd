//! All of this crate's calls that only Linux has. A port to another system starts here.

pub mod confine;
pub mod mark;
pub mod pipe;
pub mod program;
pub mod tree;
