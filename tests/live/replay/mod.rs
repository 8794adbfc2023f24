//! `walscan replay` between real servers and their consumers. A slot that was always there is the
//! witness for what the relay must send.

mod access;
mod consumers;
mod debezium;
mod gap;
mod refusals;
mod routine_jobs;
mod row_filters;
mod seam;
mod settings;
mod stream;
mod stream_history;
mod tls;
