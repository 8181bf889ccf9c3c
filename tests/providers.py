"""Which of the contract's tests can turn out differently on another provider.

A subclass of `AdapterContract` that is marked `further_provider` runs only these, unless pytest
is given `--every-provider`.
"""

MARK = "further_provider"

TOPICS = {"EndingTests", "FileTests", "HistoryTests", "RefusedContentTests"}
TESTS = {
    "test_the_answer_arrives_once",
    "test_the_answer_streams_as_pieces_of_one_artifact",
    "test_without_streaming_only_progress_comes_before_the_answer",
    "test_reasoning_reaches_no_caller",
    "test_text_before_a_tool_call_is_not_the_answer",
    "test_text_stays_text_both_ways",
    "test_sync_and_async_tools_each_run_once",
    "test_several_approvals_are_answered_each_by_itself",
    "test_the_same_call_again_needs_its_own_approval",
    "test_other_text_denies_and_is_the_next_message",
    "test_an_approval_is_spent_even_if_the_model_then_fails",
    "test_a_model_error_fails_the_task_and_no_more",
    "test_a_tool_error_fails_the_task_and_no_more",
    "test_input_that_the_model_refuses_is_dropped",
    "test_a_tool_can_ask_the_caller_to_sign_in",
    "test_a_running_tool_is_not_repeated_and_the_model_is_told",
    "test_a_task_counts_its_own_requests_streamed_or_not",
    "test_one_conversation_keeps_one_remote_conversation",
    "test_the_model_picks_an_agent_from_a_directory",
    "test_the_model_sends_files_by_name_and_data_even_after_a_restart",
}


def is_left_out(item):
    """Whether a test is the contract's, on a further provider that it does not depend on."""
    if not item.get_closest_marker(MARK):
        return False
    test = item.function
    topic = test.__qualname__.partition(".")[0]
    in_contract = test.__module__.startswith("any2a.testing.contract.")
    return in_contract and topic not in TOPICS and test.__name__ not in TESTS
