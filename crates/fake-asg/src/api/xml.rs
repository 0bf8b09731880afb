//! Just enough XML for AWS's replies.

use std::fmt::Display;

use quick_xml::escape::escape;

use super::Service;

pub(super) struct Xml {
    text: String,
    service: Service,
}

impl Xml {
    pub fn new(service: Service) -> Self {
        Self {
            text: String::new(),
            service,
        }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn is_ec2(&self) -> bool {
        self.service == Service::Ec2
    }

    pub fn raw(&mut self, xml: &str) -> &mut Self {
        self.text.push_str(xml);
        self
    }

    pub fn text(&mut self, value: impl Display) {
        self.raw(&escape(value.to_string()));
    }

    pub fn nest(&mut self, name: &str, inner: impl FnOnce(&mut Self)) -> &mut Self {
        self.raw("<").raw(name).raw(">");
        inner(self);
        self.raw("</").raw(name).raw(">")
    }

    pub fn field(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.nest(name, |xml| xml.text(value))
    }

    pub fn optional(&mut self, name: &str, value: Option<impl Display>) -> &mut Self {
        match value {
            Some(value) => self.field(name, value),
            None => self,
        }
    }

    pub fn list<T>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = T>,
        mut each: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        let element = if self.is_ec2() { "item" } else { "member" };
        self.nest(name, |xml| {
            for item in items {
                xml.nest(element, |xml| each(xml, item));
            }
        })
    }

    pub fn strings(&mut self, name: &str, items: impl IntoIterator<Item: Display>) -> &mut Self {
        self.list(name, items, |xml, item| xml.text(item))
    }
}
