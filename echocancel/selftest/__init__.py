"""Whether this computer's mic and loudspeaker are ready for a call: `trial` listens, and `verdict` judges."""
