"""What every layer needs: errors, messages, settings, threads, pages and clocks."""
