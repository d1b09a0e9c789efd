//! The services over HTTP and WebSocket, for any JSON-RPC client.
