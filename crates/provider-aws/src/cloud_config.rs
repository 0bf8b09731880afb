//! The `[ServiceOverride]` sections of a `--cloud-config` file, which is in Git's INI dialect.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Endpoint {
    pub service: String,
    pub region: String,
    pub url: String,
    pub signing_region: Option<String>,
}

/// Other sections belong to other programs, and are skipped.
pub fn parse(text: &str) -> Result<Vec<Endpoint>, String> {
    let mut sections: Vec<(usize, Endpoint)> = Vec::new();
    let mut in_override = false;
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let line = line.split(['#', ';']).next().unwrap_or_default().trim();
        if let Some(header) = line.strip_prefix('[') {
            let header = header
                .strip_suffix(']')
                .ok_or(format!("line {number}: the section's name lacks its ]"))?;
            in_override = header.trim().to_lowercase().starts_with("serviceoverride");
            sections.extend(in_override.then(|| (number, Endpoint::default())));
        } else if let Some((_, section)) = sections
            .last_mut()
            .filter(|_| in_override && !line.is_empty())
        {
            set(section, line).map_err(|why| format!("line {number}: {why}"))?;
        }
    }
    for (index, (number, section)) in sections.iter().enumerate() {
        let same = |(_, other): &(usize, Endpoint)| {
            other.service == section.service && other.region == section.region
        };
        let why = if section.service.is_empty() || section.region.is_empty() {
            "needs Service and Region"
        } else if !section.url.starts_with("https://") && !section.url.starts_with("http://") {
            "needs a URL that starts with https:// or http://"
        } else if sections[..index].iter().any(same) {
            "repeats an earlier one's Service and Region"
        } else {
            continue;
        };
        return Err(format!("line {number}: this ServiceOverride {why}"));
    }
    Ok(sections.into_iter().map(|(_, section)| section).collect())
}

fn set(section: &mut Endpoint, line: &str) -> Result<(), String> {
    let (key, value) = line.split_once('=').ok_or("expected KEY = VALUE")?;
    let value = value.trim().trim_matches('"').trim().to_owned();
    match key.trim().to_lowercase().as_str() {
        "service" => section.service = value,
        "region" => section.region = value,
        "url" => section.url = value,
        "signingregion" => section.signing_region = Some(value).filter(|region| !region.is_empty()),
        "signingmethod" | "signingname" => {}
        _ => {
            return Err(format!(
                "{} is not Service, Region, URL or SigningRegion",
                key.trim()
            ));
        }
    }
    Ok(())
}
