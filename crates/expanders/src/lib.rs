//! Choose among ways to grow.
