//! What each plugin gets of the requests, and of its cloud's rate limit.

use hermes_config::Project;

use super::{Member, Registry, Roster};
use crate::plugin::{Bundled, Condition, Plugin, Quota, Source};

impl Plugin {
    /// Whether somebody has asked for it, which for a bundled one takes a block in the config or a weight.
    pub(super) fn is_chosen(&self, project: &Project) -> bool {
        !matches!(self.source, Source::Bundled(_))
            || project.plugin_settings(&self.names()).is_some()
            || self.condition.borrow().ordered_weight.is_some_and(|weight| weight > 0.0)
    }
}

impl Registry {
    pub(super) fn apply_weights(&self, roster: &Roster) {
        let (project, controls) = self.inputs().clone();
        for Member { plugin, .. } in &roster.members {
            let names = plugin.names();
            // A recogniser or a voice may take long to reload, and its weight must not wait for that.
            let configured = || {
                plugin.condition.borrow().offer.as_ref()?.speech.as_ref()?;
                project.plugin_settings(&names)?.1.own.get("weight")?.as_f64().filter(|weight| *weight >= 0.0)
            };
            let weight = controls.standing(&project, &names).weight.or_else(configured);
            plugin.condition.send_if_modified(|condition| {
                std::mem::replace(&mut condition.ordered_weight, weight) != weight
            });
        }
    }

    /// A bundled plugin with no block in the config has no share, unless it is the default and there is no other.
    pub(super) fn mark_standbys(&self, roster: &Roster) {
        let (project, plugins) = (self.project(), || roster.members.iter().map(|member| &member.plugin));
        for plugin in plugins() {
            let Source::Bundled(bundled) = plugin.source else { continue };
            let is_needed = Bundled::default_for(bundled.provides) == Some(bundled)
                && !plugins().any(|other| other.is_on_as(bundled.provides) && other.is_chosen(&project));
            let is_standby = !is_needed && !plugin.is_chosen(&project);
            plugin.condition.send_if_modified(|condition| {
                std::mem::replace(&mut condition.is_standby, is_standby) != is_standby
            });
        }
    }

    /// Where those with one `cloud_provider` set different limits, the lowest holds.
    pub(super) fn share_quotas(&self, roster: &Roster) {
        let terms = |condition: &Condition| {
            let cloud = condition.offer.as_ref()?.speech.as_ref()?.cloud_provider.clone()?;
            Some((cloud, condition.policy.rate_limit_per_minute))
        };
        let all: Vec<_> =
            roster.members.iter().map(|member| terms(&member.plugin.condition.borrow())).collect();
        let mut calls = self.cloud_calls.lock();
        for (member, own) in roster.members.iter().zip(&all) {
            let quota = own.as_ref().map(|(cloud, _)| {
                let limits = all.iter().flatten().filter(|(other, limit)| other == cloud && *limit > 0);
                let per_minute = limits.map(|(_, limit)| *limit).min().unwrap_or_default();
                let shared = self.quotas.get().map(|quotas| (quotas.clone(), cloud.as_str().into()));
                Quota { calls: calls.entry(cloud.clone()).or_default().clone(), per_minute, shared }
            });
            member.plugin.condition.send_if_modified(|condition| {
                condition.shared_quota = quota;
                false
            });
        }
    }
}
