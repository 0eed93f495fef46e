//! Two plugins with one name, or two tools with one. Whichever was there first keeps it.

use std::collections::HashMap;

use hermes_api::{Error, ErrorKind};
use hermes_config::same_name;

use super::Roster;
use crate::{
    LIFE_CYCLE,
    plugin::{Offer, Plugin},
};

/// Each tool's name, and where it is written.
type Taken = HashMap<String, String>;

impl Roster {
    /// Takes out of service each plugin that clashes with an earlier one, and puts back those that no longer do.
    pub(super) fn mark_clashes(&self) {
        let mut taken: Taken = self.reserved.iter().cloned().collect();
        for plugin in self.members.iter().map(|member| &member.plugin) {
            let offer = plugin.condition.borrow().offer.clone();
            let clash = offer
                .as_ref()
                .and_then(|offer| self.name_clash(plugin).or_else(|| tool_clash(offer, &taken)));
            if let (Some(offer), None) = (&offer, &clash) {
                taken.extend(places(offer));
            }
            plugin.condition.send_if_modified(|condition| {
                let is_new = std::mem::replace(&mut condition.clash, clash) != condition.clash;
                if is_new && condition.clash.is_some() {
                    tracing::warn!(target: LIFE_CYCLE, "{}", condition.inactive());
                }
                is_new
            });
        }
    }

    pub(super) fn name_clash(&self, plugin: &Plugin) -> Option<Error> {
        let name = plugin.name();
        let earlier =
            self.members.iter().map(|member| &member.plugin).take_while(|other| other.rank < plugin.rank);
        let first =
            earlier.filter(|other| other.has_own_name()).find(|other| same_name(&other.name(), &name))?;
        let message =
            format!("two plugins are named `{name}`: {} and {}", first.source.place(), plugin.source.place());
        plugin.has_own_name().then(|| Error::new(ErrorKind::Config, message).remedy("remove or rename one"))
    }

    /// An edit must not take a tool from another plugin, even from a later one.
    pub(super) fn takeover_clash(&self, plugin: &Plugin, offer: &Offer) -> Option<Error> {
        let others = self.members.iter().filter(|member| member.plugin.rank != plugin.rank);
        let offers: Vec<_> =
            others.filter_map(|member| member.plugin.condition.borrow().in_service().cloned()).collect();
        tool_clash(
            offer,
            &offers.iter().flat_map(|offer| places(offer)).chain(self.reserved.clone()).collect(),
        )
    }
}

fn places(offer: &Offer) -> impl Iterator<Item = (String, String)> {
    offer.tools.iter().map(|tool| (tool.spec.name.clone(), tool.place.clone().unwrap_or_default()))
}

fn tool_clash(offer: &Offer, taken: &Taken) -> Option<Error> {
    places(offer).find_map(|(name, place)| {
        let message = format!("two tools are named `{name}`: {} and {place}", taken.get(&name)?);
        Some(Error::new(ErrorKind::Config, message).remedy("rename one, or disable a plugin"))
    })
}
