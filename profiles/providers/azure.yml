# The model is the name of a deployment, so its price is not known.
like: openai
baseURL: https://{AZURE_RESOURCE_NAME}.openai.azure.com/openai/v1
keyHeader: api-key
