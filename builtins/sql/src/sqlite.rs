//! One statement on an SQLite file, on a thread of its own.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use hermes_api::{
    Error, ErrorKind, Result,
    text::{excerpt, hex},
};
use hermes_builtin_kit::refusal;
use rusqlite::{
    Batch, Connection, ErrorCode, OpenFlags, Statement, StatementStatus,
    config::DbConfig,
    fallible_iterator::FallibleIterator,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
    types::ValueRef,
};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::{EMPTY, Query, READ_ONLY, SEE_TABLES, SEVERAL, table::Table};

/// Definitions as they were written, since those have the keys and comments, and need no table's module.
pub(crate) const TABLES: &str = "SELECT name, sql AS definition FROM sqlite_schema
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name";

const LONGEST_VALUE: i32 = 16 << 20;
/// What all the values that a statement holds at one time may come to.
const VALUE_MEMORY: i32 = 1 << 30;
/// A place for a value takes at least this much of a prepared statement.
const REGISTER: i32 = 56;
const BLOB_SHOWN: usize = 32;
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// These only report, whatever their argument is.
const REPORTS: [&str; 11] = [
    "table_list",
    "table_info",
    "table_xinfo",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    "foreign_key_check",
    "integrity_check",
    "quick_check",
    "function_list",
];
/// These may be read but not set. Full-text tables read some of them.
const SETTINGS: [&str; 6] =
    ["data_version", "user_version", "page_size", "page_count", "encoding", "foreign_keys"];

pub(crate) struct Sqlite {
    pub file: PathBuf,
}

impl Sqlite {
    pub async fn run(&self, query: Query, table: Table, turn: OwnedSemaphorePermit) -> Result<String> {
        let (file, waiting, (answer, answered)) = (self.file.clone(), Arc::new(()), oneshot::channel());
        let caller = Arc::downgrade(&waiting);
        // Not the runtime's pool, which would make an exit wait for a step that can't be interrupted.
        let thread = std::thread::Builder::new().name("sql".into()).stack_size(8 << 20).spawn(move || {
            let _ = answer.send(execute(&file, &query, table, caller));
            drop(turn);
        });
        thread.map_err(|error| {
            Error::new(ErrorKind::Busy, format!("the statement can't be started: {error}"))
        })?;
        answered.await.map_err(|_| Error::new(ErrorKind::Crashed, "SQLite gave no answer"))?
    }
}

fn execute(file: &Path, query: &Query, mut table: Table, caller: Weak<()>) -> Result<String> {
    let mut connection = open(file, query, caller.clone()).map_err(|error| {
        let cause =
            if file.exists() || query.may_write { said(&error) } else { "there is no such file".into() };
        let message = format!("the database {} can't be opened: {cause}. Tell the user", file.display());
        Error::new(ErrorKind::Unavailable, message)
    })?;
    // What is not committed below is undone when the connection closes.
    connection
        .execute_batch("BEGIN")
        .and_then(|()| connection.authorizer(Some(authorize)))
        .map_err(explain)?;
    fill(&connection, only_statement(&connection, &query.text)?, &mut table).map_err(explain)?;
    let changed = connection.changes();
    if query.may_write && caller.strong_count() > 0 {
        connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>).map_err(explain)?;
        connection.execute_batch("COMMIT").map_err(explain)?;
    }
    Ok(table.finish(changed))
}

fn open(file: &Path, query: &Query, caller: Weak<()>) -> rusqlite::Result<Connection> {
    let flags = match query.may_write {
        true => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
        false => OpenFlags::SQLITE_OPEN_READ_ONLY,
    };
    let mut connection = Connection::open_with_flags(file, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(LOCK_WAIT)?;
    // A file that is open for reading still allows temporary tables.
    connection.pragma_update(None, "query_only", !query.may_write)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    // Or a misspelt "column" would come back as a string in every row.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    // VACUUM INTO attaches its target too.
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LONGEST_VALUE)?;
    connection.set_limit(Limit::SQLITE_LIMIT_VDBE_OP, 250_000)?;
    connection.progress_handler(100, Some(move || caller.strong_count() == 0))?;
    Ok(connection)
}

/// Keeps a statement to its own file and transaction. Whether it may write is settled by how the file is opened.
fn authorize(context: AuthContext<'_>) -> Authorization {
    let is_among = |names: &[&str], name: &str| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    let is_allowed = match context.action {
        AuthAction::Pragma { pragma_name, pragma_value } => {
            is_among(&REPORTS, pragma_name) || (pragma_value.is_none() && is_among(&SETTINGS, pragma_name))
        }
        AuthAction::Function { function_name } => !function_name.eq_ignore_ascii_case("load_extension"),
        AuthAction::Attach { .. }
        | AuthAction::Detach { .. }
        | AuthAction::Transaction { .. }
        | AuthAction::Savepoint { .. }
        | AuthAction::Unknown { .. } => false,
        _ => true,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}

fn only_statement<'a>(connection: &'a Connection, text: &str) -> Result<Statement<'a>> {
    let mut statements = Batch::new(connection, text);
    let first = statements.next().map_err(explain)?.ok_or_else(|| refusal(EMPTY))?;
    if matches!(statements.next(), Ok(None)) { Ok(first) } else { Err(refusal(SEVERAL)) }
}

fn fill(connection: &Connection, mut statement: Statement<'_>, table: &mut Table) -> rusqlite::Result<()> {
    // SQLite's own limit on memory is for the whole process, so a larger statement gets shorter values instead.
    let registers = statement.get_status(StatementStatus::MemUsed) / REGISTER;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LONGEST_VALUE.min(VALUE_MEMORY / registers.max(1)))?;
    let width = statement.column_count();
    if width > 0 {
        table.head(statement.column_names());
    }
    // A write with RETURNING is complete before its first row, so it too may stop early.
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        if !table.push((0..width).map(|index| row.get_ref(index).ok().and_then(shown))) {
            break;
        }
    }
    Ok(())
}

fn shown(value: ValueRef<'_>) -> Option<Cow<'_, str>> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(number) => number.to_string().into(),
        ValueRef::Real(number) => format!("{number:?}").into(),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes),
        ValueRef::Blob(bytes) => {
            let start = hex(&bytes[..bytes.len().min(BLOB_SHOWN)]);
            match bytes.len() {
                ..=BLOB_SHOWN => format!("x'{start}'").into(),
                length => format!("x'{start}'…[{length} bytes in all]").into(),
            }
        }
    })
}

/// Without the query, which the model has.
fn said(error: &rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => excerpt(msg, 500),
        _ => excerpt(&error.to_string(), 500),
    }
}

fn explain(error: rusqlite::Error) -> Error {
    let said = said(&error);
    refusal(match (&error, error.sqlite_error_code()) {
        (rusqlite::Error::InvalidParameterCount(..), _) => {
            "there are no parameters; write the values in".into()
        }
        (_, Some(ErrorCode::ReadOnly)) => format!("{said}: {READ_ONLY}"),
        (_, Some(ErrorCode::AuthorizationForStatementDenied)) => {
            format!("{said}: ATTACH, transactions and most pragmas can't be used. Send one plain statement")
        }
        (_, Some(ErrorCode::TooBig)) => format!("{said}; select fewer columns, and leave out very long ones"),
        (_, Some(ErrorCode::DatabaseBusy)) => format!("{said} by another program; try again later"),
        _ if said.starts_with("no such table") || said.starts_with("no such column") => {
            format!("{said}. {SEE_TABLES}")
        }
        _ => said,
    })
}
