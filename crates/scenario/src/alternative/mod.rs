//! A scenario under other flags, or with other groups.

mod added_group;
mod suggest;

pub(crate) use self::added_group::instance_type;
pub use self::suggest::{Lever, worth_trying};
use crate::Scenario;

const ADD_GROUP: &str = "--add-group";
const MIN_SIZE: &str = "--min-size";

impl Scenario {
    /// `words` are the controller's flags, which replace those of the same name, and any of
    /// `--add-group=TYPE[,OPTION...]` and `--min-size=GROUP=COUNT`.
    pub fn with_changes(&self, words: &[String]) -> Result<Self, String> {
        let mut changed = self.clone();
        changed.flags = self.command_line();
        let (mut flags, mut words) = (Vec::new(), words.iter());
        while let Some(word) = words.next() {
            let (name, attached) = word
                .split_once('=')
                .map_or((&**word, None), |(name, it)| (name, Some(it)));
            let mut value = || {
                (attached.or_else(|| words.next().map(String::as_str)))
                    .ok_or(format!("{name} needs a value"))
            };
            let made = match name {
                ADD_GROUP => added_group::add(&mut changed, value()?),
                MIN_SIZE => changed.set_minimum(value()?),
                _ => {
                    flags.push(word.clone());
                    continue;
                }
            };
            made.map_err(|why| format!("{name}: {why}"))?;
        }
        // Alone, a flag may lack another that the scenario has.
        match plimsoll_flags::parse(&flags) {
            Ok(_) | Err(plimsoll_flags::FlagError::Conflict(_)) => {}
            Err(error) => return Err(error.to_string()),
        }
        if let Some(stray) = plimsoll_flags::pairs(&flags).1.first() {
            return Err(format!(
                "{stray:?} is not a flag; write each as --name or --name=value"
            ));
        }
        changed.flags = plimsoll_flags::overlay(&changed.flags, &flags);
        plimsoll_flags::parse(&changed.flags).map_err(|error| error.to_string())?;
        changed.aws.check().map_err(|error| error.to_string())?;
        Ok(changed)
    }

    fn set_minimum(&mut self, text: &str) -> Result<(), String> {
        let parsed = text
            .rsplit_once('=')
            .and_then(|(name, min)| Some((name, min.parse::<u32>().ok()?)));
        let (name, min) = parsed.ok_or_else(|| format!("{text:?} is not GROUP=COUNT"))?;
        self.check_group(name)?;
        if let Some(group) = self.aws.groups.get_mut(name) {
            if min > group.max {
                return Err(format!(
                    "{min} is above the maximum of {name}, which is {}",
                    group.max
                ));
            }
            // It starts as it did, unless that is now too small.
            let start = group
                .desired
                .unwrap_or(group.min.max(group.instances.len() as u32));
            if group.desired.is_some() || group.min > group.instances.len() as u32 {
                group.desired = Some(start.max(min));
            }
            group.min = min;
        }
        for flag in &mut self.flags {
            let named = flag
                .strip_prefix("--nodes=")
                .and_then(|it| it.split_once(':'));
            if let Some((_, rest)) =
                named.filter(|(_, rest)| rest.split_once(':').is_some_and(|it| it.1 == name))
            {
                *flag = format!("--nodes={min}:{rest}");
            }
        }
        Ok(())
    }
}
