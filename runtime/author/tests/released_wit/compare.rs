//! The rules by which the WIT may differ from a release.

use crate::items::{Item, Kind, Wit};
use semver::Version;

/// Lists the differences that break the rules. Each message names the item and says what to do instead.
pub fn violations(released: &Wit, live: &Wit) -> Vec<String> {
    let comparison = Comparison { released, live };
    let old = released.items.iter().filter_map(|(name, item)| comparison.check_released(name, item));
    let added = live.items.iter().filter(|(name, _)| !released.items.contains_key(*name));
    let new = added.filter_map(|(name, item)| comparison.check_new(name, item));
    comparison.check_versions().into_iter().chain(old).chain(new).collect()
}

struct Comparison<'a> {
    released: &'a Wit,
    live: &'a Wit,
}

impl Comparison<'_> {
    fn check_versions(&self) -> Vec<String> {
        let (release, version) = (&self.released.version, &self.live.version);
        let strays = self.live.packages.iter().filter(|(_, its)| its.as_ref() != Some(version));
        let mut messages = Vec::from_iter(
            strays.map(|(name, _)| format!("`{name}` must have the version {version}, which all packages share.")),
        );
        if version.major != release.major || version < release {
            messages.push(format!(
                "Plugins built for {release} can't link with {version}. Raise only the minor version of the packages."
            ));
        }
        messages
    }

    fn check_released(&self, name: &str, old: &Item) -> Option<String> {
        let release = &self.released.version;
        let Some(new) = self.live.items.get(name) else {
            // The removal of an interface is reported once, not for each of its members.
            let has_parent = old.parent.as_ref().is_none_or(|parent| self.live.items.contains_key(parent));
            return has_parent.then(|| {
                format!(
                    "`{name}` was released in {release} and is gone. Restore it, and add any replacement beside it \
                     with {}.",
                    self.gate()
                )
            });
        };
        if new.definition != old.definition {
            let (before, after, remedy) = (&old.definition, &new.definition, self.remedy(old));
            return Some(format!(
                "`{name}` has changed since {release}. Restore it, and {remedy}.\n  released: {before}\n  now:      {after}"
            ));
        }
        // An import that another one implies takes that one's mark.
        let since = new.since.as_ref().filter(|since| *since > release && new.kind != Kind::Import)?;
        Some(format!("`{name}` was released in {release}, so it can't be marked `@since(version = {since})`."))
    }

    fn remedy(&self, changed: &Item) -> String {
        let gate = self.gate();
        match changed.kind {
            Kind::Record if changed.definition.contains(" extra: ") => "put new data in its `extra` field".into(),
            Kind::Variant if changed.definition.contains(" other(") => "send a new case as its `other` case".into(),
            Kind::Function => format!("add a function with another name and {gate}"),
            _ => format!("add a new type and new functions that use it, each with {gate}"),
        }
    }

    fn check_new(&self, name: &str, item: &Item) -> Option<String> {
        let (release, gate) = (&self.released.version, self.gate());
        let is_later = item.since.as_ref().is_some_and(|since| since > release);
        let released_parent = item.parent.as_ref().filter(|parent| self.released.items.contains_key(*parent));
        match (item.kind, released_parent) {
            (Kind::Export, Some(_)) => Some(format!(
                "`{name}` is new, and plugins built for {release} lack it. Let a plugin choose to export it instead."
            )),
            // A project imports such an interface for its types, and would then have to wait for a provider.
            (Kind::Function, Some(parent)) if self.has_only_types(parent) => Some(format!(
                "`{name}` would turn `{parent}`, which has only types, into a service. Put it in a new interface \
                 with {gate}."
            )),
            // A `use` adds nothing that a plugin could depend on.
            (Kind::Use, _) => None,
            // The mark on a new interface or resource covers its members.
            (_, None) if item.parent.is_some() && item.since.is_none() => None,
            _ if is_later => None,
            _ => Some(format!("`{name}` is not in the release {release}. Mark it with {gate}.")),
        }
    }

    fn has_only_types(&self, parent: &str) -> bool {
        let prefix = format!("{parent}.");
        let is_member_function =
            |(name, item): (&String, &Item)| item.kind == Kind::Function && name.starts_with(&prefix);
        self.released.items[parent].kind == Kind::Interface && !self.released.items.iter().any(is_member_function)
    }

    /// The attribute that an addition needs.
    fn gate(&self) -> String {
        let (release, version) = (&self.released.version, &self.live.version);
        if version > release {
            return format!("`@since(version = {version})`");
        }
        let next = Version::new(release.major, release.minor + 1, 0);
        format!("`@since(version = {next})`, after raising the version of every package to {next}")
    }
}
