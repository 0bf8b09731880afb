//! A call's arguments, and the ways it can be refused.

use std::{collections::BTreeMap, str::FromStr};

use http::StatusCode;

use super::Service;

pub(super) struct Call {
    pub service: Service,
    pub action: String,
    pub arguments: BTreeMap<String, String>,
    pub short_pages: bool,
}

#[derive(Debug)]
pub(super) struct ApiError {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
}

pub(super) type ApiResult<T = ()> = Result<T, ApiError>;

impl ApiError {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            code,
            message: message.into(),
        }
    }

    pub fn validation(message: impl Into<String>) -> Self {
        Self::new("ValidationError", message)
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

pub(super) struct Page<T> {
    pub items: Vec<T>,
    pub next_token: Option<String>,
}

impl Call {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.arguments.get(name).map(String::as_str)
    }

    pub fn invalid(&self, message: String) -> ApiError {
        match self.service {
            Service::Ec2 => ApiError::new("InvalidParameterValue", message),
            _ => ApiError::validation(message),
        }
    }

    pub fn optional<T: FromStr>(&self, name: &str) -> ApiResult<Option<T>> {
        let parse = |text: &str| {
            text.parse()
                .map_err(|_| self.invalid(format!("Value '{text}' for {name} is invalid")))
        };
        self.get(name).map(parse).transpose()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> ApiResult<T> {
        self.optional(name)?
            .ok_or_else(|| self.invalid(format!("{name} must not be null")))
    }

    fn element(&self, list: &str, index: usize) -> String {
        match self.service {
            Service::Ec2 => format!("{list}.{index}"),
            _ => format!("{list}.member.{index}"),
        }
    }

    pub fn list(&self, name: &str, most: usize) -> ApiResult<Vec<&str>> {
        let values: Vec<_> = (1..)
            .map_while(|index| self.get(&self.element(name, index)))
            .collect();
        if values.len() > most {
            return Err(self.invalid(format!("The number of {name} must not exceed {most}")));
        }
        Ok(values)
    }

    /// Auto Scaling's filters, as names with their values.
    pub fn filters(&self) -> ApiResult<Vec<(&str, Vec<&str>)>> {
        (1..)
            .map(|index| self.element("Filters", index))
            .map_while(|filter| Some((self.get(&format!("{filter}.Name"))?, filter)))
            .map(|(name, filter)| Ok((name, self.list(&format!("{filter}.Values"), 5)?)))
            .collect()
    }

    pub fn page_size(&self, default: usize, most: usize) -> ApiResult<usize> {
        let name = if self.service == Service::Ec2 {
            "MaxResults"
        } else {
            "MaxRecords"
        };
        match self.optional(name)?.unwrap_or(default) {
            size if (1..=most).contains(&size) => Ok(size),
            size => Err(self.invalid(format!(
                "{name} is {size}, and must be between 1 and {most}"
            ))),
        }
    }

    pub fn page<T>(
        &self,
        all: impl IntoIterator<Item = T>,
        default: usize,
        most: usize,
    ) -> ApiResult<Page<T>> {
        let size = self.page_size(default, most)?;
        let size = if self.short_pages { 1 } else { size };
        let start: usize = match self.get("NextToken") {
            None => 0,
            Some(token) => (token
                .strip_prefix("from-")
                .and_then(|start| start.parse().ok()))
            .ok_or_else(|| ApiError::new("InvalidNextToken", "The token is invalid"))?,
        };
        let mut rest = all.into_iter().skip(start);
        let items = rest.by_ref().take(size).collect();
        Ok(Page {
            items,
            next_token: rest.next().map(|_| format!("from-{}", start + size)),
        })
    }
}
