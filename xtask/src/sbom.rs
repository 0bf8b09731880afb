//! The crates in the binary, as cargo resolves them for this platform. The lock file would also list
//! those of tests and of other platforms.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::workspace::{Profile, cargo};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    pub name: String,
    version: String,
    license: String,
    pub features: Vec<String>,
}

pub fn packages(profile: Profile) -> Result<Vec<Package>> {
    let output = cargo()
        .args(profile.config())
        .args(["tree", "--locked", "--package=plimsoll", "--prefix=none"])
        .args(["--edges=normal,no-proc-macro", "--format={p}|{l}|{f}|"])
        .arg("--color=never")
        .output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "cargo tree failed: {complaint}");
    let mut packages = (String::from_utf8(output.stdout)?.lines())
        .map(|line| package(line).with_context(|| format!("cargo tree printed {line:?}")))
        .collect::<Result<Vec<_>>>()?;
    packages.sort();
    packages.dedup();
    Ok(packages)
}

fn package(line: &str) -> Option<Package> {
    let mut columns = line.rsplitn(4, '|').skip(1);
    let (features, license) = (columns.next()?, columns.next()?);
    let mut words = columns.next()?.split(' ');
    Some(Package {
        name: words.next()?.into(),
        version: words.next()?.strip_prefix('v')?.into(),
        // Older crates write `MIT/Apache-2.0`, which is not SPDX.
        license: license.replace(" / ", "/").replace('/', " OR "),
        features: features.split(',').map(Into::into).collect(),
    })
}

pub fn cyclonedx(packages: &[Package]) -> Result<Value> {
    let component = |kind, package: &Package| {
        let (name, version) = (&package.name, &package.version);
        let purl = format!("pkg:cargo/{name}@{}", version.replace('+', "%2B"));
        let licenses =
            (!package.license.is_empty()).then(|| json!({"expression": package.license}));
        json!({
            "type": kind,
            "bom-ref": purl,
            "name": name,
            "version": version,
            "purl": purl,
            "licenses": Vec::from_iter(licenses),
        })
    };
    let (binary, libraries): (Vec<_>, Vec<_>) =
        packages.iter().partition(|it| it.name == "plimsoll");
    let binary = binary.first().context("cargo tree did not list plimsoll")?;
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": component("application", binary)},
        "components": Vec::from_iter(libraries.iter().map(|it| component("library", it))),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_lists_what_is_linked_and_nothing_of_the_tests() {
        let sbom = cyclonedx(&packages(Profile::Release).unwrap()).unwrap();
        let components = sbom["components"].as_array().unwrap();
        let named = |name| components.iter().find(|it| it["name"] == name);
        let sdk = named("aws-sdk-ec2").unwrap();
        assert_eq!(sdk["licenses"][0]["expression"], "Apache-2.0");
        assert!(
            sdk["purl"]
                .as_str()
                .unwrap()
                .starts_with("pkg:cargo/aws-sdk-ec2@1.")
        );
        for absent in [
            "plimsoll",
            "aws-smithy-protocol-test",
            "insta",
            "serde_derive",
        ] {
            assert_eq!(named(absent), None);
        }
    }
}
