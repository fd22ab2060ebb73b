//! Many runs on one host wait their turn, and a check that was held back has not failed.
