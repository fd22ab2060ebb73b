//! What must hold with no option given.
