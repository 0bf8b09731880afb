mod acting;
mod bench;
mod telling;
