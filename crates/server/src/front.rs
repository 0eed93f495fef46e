//! What every request passes, on its way in and out.

use std::sync::Arc;

use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};

use crate::{App, access, failure::Failure, routes};

#[derive(Clone)]
pub(crate) struct RequestId(pub Arc<str>);

pub(crate) fn router(app: &Arc<App>) -> Router {
    let (router, open) = routes::catalog().finish();
    router
        .fallback(async || Failure::missing("there is no such route").remedy("/openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Failure::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "method_not_allowed",
                "this route doesn't take that method",
            )
            .remedy("the `Allow` header says which it takes")
        })
        .layer(from_fn_with_state((app.clone(), Arc::new(open)), pass))
        .with_state(app.clone())
}

async fn pass(
    State((app, open)): State<(Arc<App>, Arc<Vec<&'static str>>)>,
    mut request: Request,
    next: Next,
) -> Response {
    let id = RequestId(hermes_runtime::Request::new_id().into());
    let (method, matched) = (request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let route = matched.as_ref().map_or("unmatched", MatchedPath::as_str);
    let for_openai = request.uri().path().starts_with("/v1/");
    let is_the_project_s = ["/api/v1/devices", "/api/v1/hub/"].iter().any(|start| route.starts_with(start))
        && access::bears(request.headers(), &app.hub_token);
    let (invited, admitted) = {
        // Not held while the request runs, since it keeps replaced workers alive.
        let lineup = app.team.lineup();
        let settings = &lineup.project.main().config.server;
        (
            access::invited(settings, request.headers()),
            access::admit(settings, request.headers(), open.contains(&route) || is_the_project_s),
        )
    };
    let mut response = match admitted {
        _ if invited.is_some() && method == Method::OPTIONS => preflight(request.headers()),
        Err(refusal) => refusal.into_response(),
        Ok(()) => {
            request.extensions_mut().insert(id.clone());
            next.run(request).await
        }
    };
    if let Some(failure) = response.extensions_mut().remove::<Failure>() {
        response = failure.render(&id.0, for_openai);
    }
    let headers = response.headers_mut();
    headers
        .extend(HeaderValue::from_str(&id.0).map(|id| (header::HeaderName::from_static("x-request-id"), id)));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if let Some(origin) = invited {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    }
    app.telemetry.request(method.as_str(), route, response.status().as_u16());
    response
}

/// A browser asks first, and without the token.
fn preflight(asked: &HeaderMap) -> Response {
    let mut allowed = HeaderMap::new();
    allowed.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("*"));
    let headers = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    allowed.extend(headers.map(|headers| (header::ACCESS_CONTROL_ALLOW_HEADERS, headers)));
    (StatusCode::NO_CONTENT, allowed).into_response()
}
