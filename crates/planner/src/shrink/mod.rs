//! Scale-down: which nodes can go, and seeing them out.

mod settings;

pub use settings::{BadSetting, ConsolidationSettings, DrainBands, Headroom, ShrinkSettings};
