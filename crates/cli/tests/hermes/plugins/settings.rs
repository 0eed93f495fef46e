//! Settings as a plugin gets them. `crates/config` tests the manifest's reader in detail.

use super::{is_inactive, says};
use crate::project::Project;

#[test]
fn settings_are_typed_checked_and_filled_in() {
    let project = Project::obedient(
        "plugins:\n  typed:\n    size: '${SIZE:-7}'\n    label: 007\n    colur: red\n  tpyed: {}",
    );
    let schema = "config_schema: {size: {type: integer, required: true}, label: {type: string}, colour: {type: string, default: blue}}";
    project.returning("typed", schema, "[self.config[key] for key in ('size', 'label', 'colour')]");
    let ran = project.hermes(&["run", "call typed"]);
    says(&ran.err, &["did you mean `colour`?", "`plugins.tpyed` has no effect", "did you mean `typed`?"]);
    assert_eq!(ran.ok(), "[7, \"007\", \"blue\"]\n");
    project.configure("plugins:\n  typed:\n    size: big");
    is_inactive(&project.listed(), "typed", &["config.yaml:3", "not a number"]);
    project.configure("");
    is_inactive(&project.listed(), "typed", &["`plugins.typed.size` is required"]);
}

#[test]
fn the_later_of_the_config_and_an_order_wins() {
    let project = Project::obedient("plugins: {plain: {enabled: false}}");
    project.returning("plain", "", "1");
    is_inactive(&project.listed(), "plain", &["disabled in the config"]);
    project.hermes(&["plugins", "enable", "plain"]).ok();
    assert_eq!(project.ask("call plain"), "1");
    project.hermes(&["plugins", "disable", "plain"]).ok();
    project.configure("plugins: {plain: true}");
    assert_eq!(project.ask("call plain"), "1");
}

#[test]
fn an_order_that_the_config_has_overruled_stays_so_when_the_edit_is_undone() {
    let project = Project::obedient("plugins: {plain: false}");
    project.returning("plain", "", "1");
    project.hermes(&["plugins", "enable", "plain"]).ok();
    project.configure("plugins: {plain: true}");
    assert_eq!(project.ask("call plain"), "1");
    project.configure("plugins: {plain: false}");
    is_inactive(&project.listed(), "plain", &["disabled in the config"]);
}
