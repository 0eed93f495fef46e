use axum::{
    http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY},
    response::IntoResponse,
};

use crate::{catalog::Catalog, extract::Name, failure::Failure};

include!(concat!(env!("OUT_DIR"), "/console.rs"));

/// Even if some text did become markup, it could run nothing and send nothing away.
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) fn add(catalog: &mut Catalog) {
    catalog.add_page("/", async || file(Name("index.html".into())).await);
    catalog.add_page("/console/{*file}", file);
}

async fn file(Name(name): Name) -> Result<impl IntoResponse, Failure> {
    let (_, content) = FILES
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| Failure::missing("there is no such file"))?;
    let media = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    Ok((
        [(CONTENT_TYPE, media), (CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")],
        *content,
    ))
}
