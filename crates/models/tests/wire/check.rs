//! What `Model::check` finds.

use crate::support::*;

async fn check(rig: &Rig) -> Result<String> {
    rig.model.check(&context()).await
}

#[tokio::test]
async fn the_first_token_is_enough() {
    for delta in [json!({"content": "O"}), json!({"reasoning": "Hm"})] {
        let rig = Rig::new([deltas([delta]).hang()]);
        assert_eq!(check(&rig).await.unwrap(), "demo answers");
        assert_eq!(rig.bodies().len(), 1);
    }
}

#[tokio::test]
async fn a_server_that_does_not_stream_passes() {
    let rig = Rig::new([Response::json(200, json!({"choices": [{"message": {"content": "OK"}}]}))]);
    assert_eq!(check(&rig).await.unwrap(), "demo answers");
}

#[tokio::test]
async fn a_dead_endpoint_is_found() {
    // The port is ours, so nobody else can answer on it, but nothing listens.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let rig = Rig::with([], |settings| settings.endpoint = Some(format!("http://{address}/v1?key=sesame-1")));
    let error = check(&rig).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unavailable);
    assert!(error.message.contains(&format!("{address}/v1/chat/completions can't be reached")), "{error}");
    assert!(!error.to_string().contains("sesame"), "{error}");
}

#[tokio::test]
async fn a_wrong_key_is_found() {
    let error = check(&Rig::new([fails(401, "Bad key.")])).await.unwrap_err();
    assert!(error.kind == ErrorKind::Auth && error.remedy.unwrap().contains("model.api_key"));
}

#[tokio::test]
async fn a_wrong_path_is_found() {
    for status in [404, 200] {
        let error = check(&Rig::new([Response::new(status, "text/html").bytes("<html>")])).await.unwrap_err();
        assert!(error.remedy.unwrap().contains("model.endpoint"));
    }
}

#[tokio::test]
async fn a_wrong_model_name_is_found_and_the_right_ones_listed() {
    let list = Response::json(200, json!({"data": [{"id": "qwen3"}, {"id": "smol"}]}));
    let rig = Rig::new([fails(404, "The model `demo` does not exist."), list]);
    let remedy = check(&rig).await.unwrap_err().remedy.unwrap();
    assert!(remedy.contains("model.model_name") && remedy.ends_with("it lists qwen3, smol"), "{remedy}");
    assert_eq!(rig.server.received()[1].path, "/v1/models");
}

#[tokio::test]
async fn an_empty_answer_fails() {
    assert_eq!(check(&Rig::new([says("")])).await.unwrap_err().kind, ErrorKind::Unavailable);
}
