//! `cargo xtask image`.

use std::process::Command;

use anyhow::Result;

use crate::workspace::{self, Profile, root};

#[derive(clap::Args)]
pub struct Args {
    /// The image's name
    #[arg(long, default_value = concat!("localhost/plimsoll:", env!("CARGO_PKG_VERSION")))]
    tag: String,
    /// How to compile it on this machine. Nothing is pulled; needs Linux
    #[arg(long, value_enum, default_value = "release")]
    profile: Profile,
    /// Compile in a container instead, for platforms such as linux/amd64,linux/arm64
    #[arg(long, conflicts_with = "profile")]
    platform: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut script = Command::new(root().join("ci/images/plimsoll"));
    script.arg(&args.tag);
    match &args.platform {
        Some(platforms) => script.args(["--platform", platforms]),
        None => script.arg(workspace::build(args.profile, &["plimsoll"])?.join("plimsoll")),
    };
    workspace::run(&mut script)?;
    println!("{}", args.tag);
    Ok(())
}
