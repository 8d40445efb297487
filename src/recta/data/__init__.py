"""Tables in and out: files as people save them, frames, arrays and the bundled sets."""
