#![allow(clippy::unwrap_used)]

mod buffer;
mod contract;
mod redis;
mod redis_faults;
mod search;
mod sqlite;
mod sqlite_faults;
mod sqlite_format;
mod support;

/// Runs each named check on a new store of each kind.
macro_rules! on_every_store {
    ($module:ident: $($check:ident),+ $(,)?) => {
        mod $module {
            $(mod $check {
                use crate::support::{redis_store, sqlite_store};

                #[tokio::test]
                async fn buffer() {
                    crate::$module::$check(&hermes_stores::Buffer::new(1000, false)).await;
                }

                #[tokio::test]
                async fn sqlite() {
                    let (_folder, store) = sqlite_store();
                    crate::$module::$check(&store).await;
                }

                #[tokio::test]
                async fn redis() {
                    let server = hermes_testkit::Redis::start(&[]);
                    crate::$module::$check(&redis_store(server.port)).await;
                }
            })+
        }
    };
}

mod every_store {
    on_every_store! {
        contract:
        a_missing_session_is_empty,
        messages_come_back_as_they_went_in,
        positions_count_from_zero,
        a_stale_writer_fails_and_adds_nothing,
        one_of_many_racing_writers_wins,
        concurrent_turns_stay_whole,
        a_summary_only_moves_forward,
        sessions_are_listed_by_their_last_write,
        names_never_collide,
        a_deleted_session_starts_afresh,
        limits_are_named,
        random_calls_agree_with_a_plain_list,
    }

    on_every_store! {
        search:
        finds_chinese_words_of_any_length,
        finds_latin_words_in_any_form,
        answers_whole_questions,
        a_short_word_does_not_drown,
        keeps_to_the_agent_the_session_and_the_limit,
        reaches_the_start_of_a_long_session,
        any_text_is_a_query,
    }
}
