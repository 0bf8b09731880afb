//! Telling an emulator's address from the real cloud's.

use std::net::IpAddr;
use std::str::FromStr;

/// The domains of AWS's service endpoints, in every partition.
const AWS_DOMAINS: &[&str] = &[
    "amazonaws.com",
    "amazonaws.com.cn",
    "amazonaws.eu",
    "amazonwebservices.com.cn",
    "amazonwebservices.eu",
    "aws",
    "aws.amazon.com",
    "adc-e.uk",
    "ic.gov",
    "scloud",
    "sgov.gov",
];

/// A URL that, judged by its name alone, is not AWS. Scenarios create and terminate instances.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestEndpoint(String);

impl TestEndpoint {
    /// The URL, without a closing slash.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TestEndpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let uri = text.parse::<http::Uri>().ok();
        let uri = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let host = uri
            .as_ref()
            .and_then(http::Uri::host)
            .filter(|host| !host.is_empty());
        let host = host
            .ok_or("expected a URL such as http://localhost:4566")?
            .to_ascii_lowercase();
        let host = host.trim_matches(['[', ']']).trim_end_matches('.');
        if is_aws(host) {
            return Err(format!(
                "{host} is real AWS, and scenarios create and terminate instances; name an emulator"
            ));
        }
        Ok(Self(text.trim_end_matches('/').to_owned()))
    }
}

fn is_aws(host: &str) -> bool {
    match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
        // Where instances and containers find their metadata and credentials.
        Ok(IpAddr::V4(address)) => address.is_link_local(),
        Ok(IpAddr::V6(address)) => address.segments()[..2] == [0xfd00, 0xec2],
        Err(_) => AWS_DOMAINS
            .iter()
            .any(|domain| format!(".{host}").ends_with(&format!(".{domain}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_aws_is_refused() {
        for url in [
            "https://autoscaling.eu-central-1.amazonaws.com",
            "https://EC2.AmazonAWS.com.:443/path",
            "https://localhost@ec2.amazonaws.com",
            "https://autoscaling.cn-north-1.amazonaws.com.cn",
            "https://ec2.us-east-1.api.aws",
            "https://vpce-1.ec2.us-east-1.vpce.amazonaws.com",
            "https://ec2.eusc-de-east-1.amazonaws.eu",
            "https://ec2.us-iso-east-1.c2s.ic.gov",
            "http://169.254.169.254",
            "http://[::ffff:169.254.169.254]",
            "http://[fd00:ec2::254]",
        ] {
            let refusal = url.parse::<TestEndpoint>().unwrap_err();
            assert!(refusal.contains("is real AWS"), "{url}: {refusal}");
        }
    }

    #[test]
    fn emulators_are_accepted() {
        for url in [
            "http://localhost:4566",
            "http://[::1]:4566",
            "https://notamazonaws.com",
            "http://laws",
        ] {
            assert_eq!(
                format!("{url}/").parse::<TestEndpoint>().unwrap().as_str(),
                url
            );
        }
    }

    #[test]
    fn other_text_is_not_a_url() {
        for text in [
            "",
            "localhost:4566",
            "ec2.amazonaws.com",
            "ftp://localhost",
            "http://:4566",
        ] {
            let refusal = text.parse::<TestEndpoint>().unwrap_err();
            assert!(refusal.starts_with("expected a URL"), "{text}: {refusal}");
        }
    }
}
