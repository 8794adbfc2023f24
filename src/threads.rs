//! A thread for each of a few items.

/// Applies `action` to all the items at once, or in turn to those for which no thread can be had.
pub(crate) fn side_by_side<T: Sync, U: Send>(
    items: &[T],
    action: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    let Some((first, rest)) = items.split_first() else { return Vec::new() };
    let action = &action;
    std::thread::scope(|scope| {
        let start = |item| std::thread::Builder::new().spawn_scoped(scope, move || action(item));
        let threads: Vec<_> = rest.iter().map(|item| (item, start(item))).collect();
        let later = threads.into_iter().map(|(item, thread)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => action(item),
        });
        std::iter::once(action(first)).chain(later).collect()
    })
}
