//! The provider against a server that shares none of its messages.

mod cloud;
mod connection;
mod description;
mod rig;
mod trouble;

use cloud::Quirk;
use plimsoll_fake_plugin::Form;
use plimsoll_provider::{Provider, Scope, conformance, conformance::Sizes};
use rig::Plugin;

const THREE: Sizes = Sizes {
    min: 0,
    desired: 3,
    max: 9,
};

/// A sound server with the group `a`, of three instances.
async fn plugin() -> Plugin {
    let plugin = Plugin::new(Form::Since1_35, None, false).await;
    plugin.add("a", THREE);
    plugin
}

/// The codes of the first group's problems, once it has been read again.
async fn problems(provider: &dyn Provider) -> Vec<&'static str> {
    provider.observe(Scope::All).await.unwrap();
    Vec::from_iter(provider.groups()[0].problems.iter().map(|it| it.code))
}

#[tokio::test]
async fn it_conforms_in_both_forms_and_under_every_quirk() {
    for (form, is_tls) in [(Form::Before1_35, false), (Form::Since1_35, true)] {
        for quirk in [
            None,
            Some(Quirk::Caches),
            Some(Quirk::GivesNoStatus),
            Some(Quirk::Lags),
        ] {
            let checked = conformance::check(&mut Plugin::new(form, quirk, is_tls).await).await;
            assert_eq!(checked, Ok(()), "{form:?}, {quirk:?}");
        }
    }
}
