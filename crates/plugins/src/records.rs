//! JSON values in the key-value store.

use hermes_api::{Error, ErrorKind, KeyValue, Result, Revision};
use serde::{Serialize, de::DeserializeOwned};

/// The default if there is none.
pub(crate) async fn read<T: DeserializeOwned + Default>(store: &dyn KeyValue, key: &str) -> Result<T> {
    Ok(fetch(store, key).await?.0)
}

/// Applies `change`, again if someone else wrote first.
pub(crate) async fn change<T>(store: &dyn KeyValue, key: &str, change: impl Fn(&mut T)) -> Result<()>
where
    T: Serialize + DeserializeOwned + Default,
{
    loop {
        let (mut value, revision) = fetch(store, key).await?;
        change(&mut value);
        match store.put(key, &serde_json::to_vec(&value).map_err(damaged(key))?, None, revision).await {
            Err(error) if error.kind == ErrorKind::Conflict => {}
            outcome => return outcome.map(drop),
        }
    }
}

async fn fetch<T: DeserializeOwned + Default>(store: &dyn KeyValue, key: &str) -> Result<(T, Revision)> {
    let Some(stored) = store.get(key).await? else { return Ok((T::default(), Revision::Absent)) };
    Ok((serde_json::from_slice(&stored.value).map_err(damaged(key))?, Revision::Exactly(stored.revision)))
}

fn damaged(key: &str) -> impl Fn(serde_json::Error) -> Error {
    move |cause| Error::new(ErrorKind::Storage, format!("the stored value of {key} is damaged: {cause}"))
}
