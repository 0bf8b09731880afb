//! Regenerates the AWS provider's built-in table of instance types from public data.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const TABLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../crates/provider-aws/src/record/instance_types.tsv"
);
const HEADER: &str = "\
# Written by `cargo xtask instance-table`; docs/aws.md names the sources. An empty cell is 0.
# type arch vcpus memory-MiB enis ips-per-eni nitro ebs-slots ebs-shared branch-enis \
micro-USD-per-hour local-GB efa gpus gpu-maker neuron-devices neuron-cores
";

#[derive(clap::Args)]
pub struct Args {
    /// The JSON of `aws ec2 describe-instance-types`, or moto's instance_types.json
    #[arg(long)]
    types: PathBuf,
    /// The VPC resource controller's limits.go, or Karpenter's copy, zz_generated.vpclimits.go
    #[arg(long)]
    limits: PathBuf,
    /// Karpenter's zz_generated.pricing_aws.go
    #[arg(long)]
    prices: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let read = |path: &Path| {
        fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))
    };
    let types: Value = serde_json::from_str(&read(&args.types)?)
        .with_context(|| format!("parsing {}", args.types.display()))?;
    let (limits, prices) = (read(&args.limits)?, read(&args.prices)?);
    let (branches, prices) = (branch_interfaces(&limits), micro_dollars(&prices));
    let described: Vec<_> = match types["InstanceTypes"].as_array() {
        Some(list) => list.iter().collect(),
        None => types
            .as_object()
            .into_iter()
            .flat_map(|by_name| by_name.values())
            .collect(),
    };
    let mut rows: Vec<_> = described
        .into_iter()
        .filter_map(|info| row(info, &branches, &prices))
        .collect();
    rows.sort();
    ensure!(
        !rows.is_empty(),
        "{} describes no instance type",
        args.types.display()
    );
    ensure!(
        !branches.is_empty(),
        "{} has no BranchInterface limit",
        args.limits.display()
    );
    ensure!(!prices.is_empty(), "{} has no price", args.prices.display());
    fs::write(TABLE, format!("{HEADER}{}\n", rows.join("\n")))
        .with_context(|| format!("writing {TABLE}"))?;
    println!("wrote {} instance types", rows.len());
    Ok(())
}

fn row(
    info: &Value,
    branches: &BTreeMap<&str, u64>,
    prices: &BTreeMap<&str, u64>,
) -> Option<String> {
    fn list(value: &Value) -> impl Iterator<Item = &Value> {
        value.as_array().into_iter().flatten()
    }
    let number = |value: &Value| value.as_u64().unwrap_or(0);
    let cell = |number: u64| {
        if number == 0 {
            String::new()
        } else {
            number.to_string()
        }
    };
    let name = info["InstanceType"].as_str()?;
    let mut architectures =
        list(&info["ProcessorInfo"]["SupportedArchitectures"]).filter_map(Value::as_str);
    let architecture = architectures.find(|name| matches!(*name, "x86_64" | "arm64"))?;
    let network = &info["NetworkInfo"];
    let card = list(&network["NetworkCards"])
        .find(|card| card["NetworkCardIndex"] == network["DefaultNetworkCardIndex"]);
    let (gpus, neurons) = (
        &info["GpuInfo"]["Gpus"],
        &info["NeuronInfo"]["NeuronDevices"],
    );
    let numbers = [
        info["VCpuInfo"]["DefaultVCpus"].as_u64()?,
        info["MemoryInfo"]["SizeInMiB"].as_u64()?,
        card.unwrap_or(network)["MaximumNetworkInterfaces"].as_u64()?,
        network["Ipv4AddressesPerInterface"].as_u64()?,
        (info["Hypervisor"] != "xen").into(),
        number(&info["EbsInfo"]["MaximumEbsAttachments"]),
        (info["EbsInfo"]["AttachmentLimitType"] == "shared").into(),
        branches.get(name).copied().unwrap_or(0),
        prices.get(name).copied().unwrap_or(0),
        number(&info["InstanceStorageInfo"]["TotalSizeInGB"]),
        number(&network["EfaInfo"]["MaximumEfaInterfaces"]),
        // A fraction of a GPU has a count of 0, and appears to the node as one device.
        list(gpus).map(|gpu| number(&gpu["Count"]).max(1)).sum(),
    ];
    let maker = gpus[0]["Manufacturer"]
        .as_str()
        .unwrap_or_default()
        .to_lowercase();
    let devices = cell(list(neurons).map(|device| number(&device["Count"])).sum());
    let cores = cell(
        list(neurons)
            .map(|device| number(&device["Count"]) * number(&device["CoreInfo"]["Count"]))
            .sum(),
    );
    let row = format!(
        "{name}\t{architecture}\t{}\t{maker}\t{devices}\t{cores}",
        numbers.map(cell).join("\t")
    );
    Some(row.trim_end().into())
}

/// Reads entries that open with `"m5.large": {`, for the types that support trunking.
fn branch_interfaces(source: &str) -> BTreeMap<&str, u64> {
    let (mut limits, mut name, mut trunks) = (BTreeMap::new(), "", false);
    for (key, value) in source.lines().filter_map(|line| line.split_once(':')) {
        match (key.trim(), value.trim().trim_end_matches(',')) {
            (key, "{") if key.starts_with('"') => (name, trunks) = (key.trim_matches('"'), false),
            ("IsTrunkingCompatible", value) => trunks = value == "true",
            ("BranchInterface", value) if trunks => {
                limits.extend(value.parse().map(|limit| (name, limit)))
            }
            _ => {}
        }
    }
    limits
}

/// Reads entries such as `"m5.large": 0.096000,`.
fn micro_dollars(source: &str) -> BTreeMap<&str, u64> {
    let entries = source.split([',', '\n']).filter_map(|entry| {
        let (name, price) = entry.trim().strip_prefix('"')?.split_once("\":")?;
        Some((
            name,
            (price.trim().parse::<f64>().ok()? * 1e6).round() as u64,
        ))
    });
    entries.collect()
}
